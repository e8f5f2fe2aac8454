"""An MCP server without the SDK, which starts in a tenth of the time. For tests in which only its process matters."""

import json
import os
import signal
import subprocess
import sys
import time


def dig_in():
    """Starts a detached grandchild. From now on neither heeds TERM, nor the end of its input."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    detached = ["sh", "-c", "sleep 300 >/dev/null & echo $!"]
    return subprocess.run(detached, stdout=subprocess.PIPE, start_new_session=True, text=True).stdout.strip()


def die(log):
    with open(log, "a") as file:
        file.write("called\n")
    os._exit(1)


def hold(log):
    """Answers once the file is gone."""
    open(log, "w").close()
    while os.path.exists(log):
        time.sleep(0.02)
    return log


TOOLS = {"pid": os.getpid, "arguments": lambda: " ".join(sys.argv[1:]), "dig_in": dig_in, "die": die, "hold": hold}
# A test sets these files' paths in the server's environment, to change how its next run behaves.
while os.path.exists(os.environ.get("WAIT_WHILE", "")):
    time.sleep(0.02)
if os.path.exists(os.environ.get("UPGRADED", "")):
    TOOLS["new"] = lambda: "new"


def answer(method, params):
    if method == "initialize":
        about = {"name": "small", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": str(TOOLS[params["name"]](**params.get("arguments", {})))}]}
    return {}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
if signal.getsignal(signal.SIGTERM) == signal.SIG_IGN:
    time.sleep(300)
