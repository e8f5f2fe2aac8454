"""The layer in front of a small agent: python agent_loop.py BASE_URL MODEL "What is in budget.md?"

It needs the `openai` package, and OPENAI_API_KEY if the endpoint asks for one.
"""

import json
import os
import sys
from pathlib import Path

from openai import OpenAI

from hermes_planner import Layer

base_url, model, request = sys.argv[1:]
client = OpenAI(base_url=base_url, api_key=os.environ.get("OPENAI_API_KEY", "none"))
parameters = {"type": "object", "properties": {"path": {"type": "string"}}}
tools = [{"type": "function", "function": {"name": "read_file", "parameters": parameters}}]

with Layer(flags=["SHADOW", "READ"]) as layer, layer.begin(request) as turn:
    messages = [{"role": "user", "content": f"{request}\n\n{turn.briefing}".strip()}]
    while True:
        reply = client.chat.completions.create(model=model, messages=messages, tools=tools).choices[0].message
        turn.saw_model_call()
        if not reply.tool_calls:
            break
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            arguments = json.loads(call.function.arguments)
            turn.saw_tool_call("read_file", arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": Path(arguments["path"]).read_text()})
print(reply.content)
