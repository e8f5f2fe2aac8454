"""Drives parts of Hermes in this process."""

from importlib import import_module
from types import SimpleNamespace

_TOOLS = ("read_file", "search_files", "session_search", "terminal", "cronjob", "skill_view")


class LoadedHermes:
    def __init__(self) -> None:
        """Load what any running Hermes has loaded, so that it is not counted as ours."""
        for name in ("openai", "agent.redact", "agent.file_safety", "tools.file_tools", "hermes_cli.commands"):
            import_module(name)
        self._plugins = import_module("hermes_cli.plugins")
        self._registry = import_module("tools.registry").registry

    def register_plugin(self) -> None:
        manifest = self._plugins.PluginManifest(name="planner", source="entrypoint")
        context = self._plugins.PluginContext(manifest, self._plugins.get_plugin_manager())
        import_module("hermes_planner").register(context)

    def fire_turn(self, turn: str, request: str) -> str:
        """The hooks of a turn with one model call. Returns the briefing."""
        agent = SimpleNamespace(session_id=turn, tools=[{"name": name} for name in _TOOLS])
        return self.run_conversation(agent, turn, request)

    def run_conversation(self, agent: object, turn: str, request: str) -> str:
        """Named as in Hermes, since the session's tools are looked for in a call of this name."""
        fire, ids = self._plugins.invoke_hook, {"turn_id": turn, "session_id": turn, "platform": "cli"}
        history = [{"role": "user", "content": request}]
        contexts = fire("pre_llm_call", user_message=request, conversation_history=history, **ids)
        fire("post_api_request", usage={"input_tokens": 13_600}, **ids)
        fire("on_session_end", completed=True, interrupted=False, **ids)
        return "".join(context["context"] for context in contexts)

    def hold_write(self, path: str) -> None:
        """The hook and the middleware of a write, behind the gate."""

        def run(arguments: object) -> None:
            raise RuntimeError("the gate let a write run")

        ids = {"task_id": "task", "session_id": "session", "turn_id": "turn", "tool_call_id": path}
        arguments = {"path": path, "content": "A line.\n" * 100}
        if self._plugins.resolve_pre_tool_block("write_file", arguments, **ids) is None:
            import_module("hermes_cli.middleware").run_tool_execution_middleware("write_file", arguments, run, **ids)

    def read_file(self, path: str, task: str) -> str:
        return self.call("read_file", {"path": path}, task)

    def call(self, tool: str, arguments: dict[str, str], task: str) -> str:
        for name in ("terminal_tool", "cronjob_tools", "skills_tool") if tool != "read_file" else ():
            import_module(f"tools.{name}")
        return str(self._registry.dispatch(tool, arguments, task_id=task or None))
