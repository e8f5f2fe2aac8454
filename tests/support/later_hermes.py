"""A stand-in for the releases of Hermes after 0.19.0, which cannot be installed from a package registry.

`make_later(hermes)` makes this file the `sitecustomize` of a ScratchHermes. It then changes the real 0.19.0, as each
module is imported, to behave as the later source reads:

- `tool_execution` middleware is outermost, and `pre_tool_call` fires inside it. Any block beats any approve.
- Plugins see `todo_list`, `cronjob_manage` and `process_manage`. The model still calls them by their old names.
- A plugin has `plugins.load_timeout_seconds` to load. If it is late or raises, its registrations are removed; if it is
  late, further ones are ignored. A reload removes them one by one, calling what `on_unload` was given, and evicts a
  directory plugin from `sys.modules`.
- Most hooks run on a fresh thread with a copy of the context, for at most `plugins.hook_callback_timeout`. A late one
  is skipped for a minute. A `pre_tool_call` that is late, skipped or raises blocks the tool.
- With `plugins.isolation: host` a plugin gets no subcommand, no private part of `ctx` and no usable `next_call`. Unlike
  the real host, it stays in Hermes's process.
- The TUI gateway asks by JSON-RPC requests, and only a client that announced that it takes them.
"""

import contextvars
import json
import os
import shutil
import sys
import threading
import time
import uuid
from importlib.machinery import PathFinder

RENAMED = {"todo": "todo_list", "cronjob": "cronjob_manage", "process": "process_manage"}
ON_A_THREAD = ("pre_llm_call", "post_llm_call", "pre_tool_call", "post_tool_call", "pre_api_request")
ON_A_THREAD += ("post_api_request", "api_request_error", "on_session_", "transform_")
DISPATCHERS = ("agent.tool_executor", "agent.agent_runtime_helpers", "model_tools")
SKIPPED_S = 60


def make_later(hermes, bare=False):
    """With `bare`, Hermes also starts from an interpreter that can import nothing by itself, which is returned."""
    site, python = hermes.user_home / ".site", None
    if bare:
        from support.bare_python import BarePython

        python = BarePython(hermes.user_home / ".bare")
        python.adopt(hermes)
        (site,) = python.python.parents[1].glob("lib/python*/site-packages")
    else:
        site.mkdir(exist_ok=True)
        hermes.extra_environment["PYTHONPATH"] = str(site)
    shutil.copy(__file__, site / "sitecustomize.py")
    return python


def setting(name, default):
    from hermes_cli.config import load_config_readonly

    return (load_config_readonly().get("plugins") or {}).get(name, default)


def on_a_thread(work, seconds):
    """A list with what `work` returned or raised; empty if it is late."""
    outcome = []

    def run():
        try:
            outcome.append(work())
        except BaseException as error:
            outcome.append(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    thread.start()
    thread.join(seconds)
    return list(outcome)


def change_hooks(plugins):
    inline, resolve, skipped_until = plugins.PluginManager.invoke_hook, plugins.resolve_pre_tool_block, {}

    def invoke_hook(manager, name, **arguments):
        if not name.startswith(ON_A_THREAD):
            return inline(manager, name, **arguments)
        arguments.setdefault("telemetry_schema_version", plugins.OBSERVER_SCHEMA_VERSION)
        if "tool_name" in arguments:
            arguments["tool_name"] = RENAMED.get(arguments["tool_name"], arguments["tool_name"])
        results = []
        for callback in list(manager._hooks.get(name, ())):
            outcome = []
            if time.monotonic() >= skipped_until.get((name, id(callback)), 0):
                outcome = on_a_thread(lambda run=callback: run(**arguments), setting("hook_callback_timeout", 30))
                if not outcome:
                    skipped_until[name, id(callback)] = time.monotonic() + SKIPPED_S
            if outcome and not isinstance(outcome[0], BaseException):
                results += [result for result in outcome if result is not None]
            elif name == "pre_tool_call":
                results.append({"action": "block", "message": "BLOCKED: a pre_tool_call callback failed or was late"})
        return sorted(results, key=lambda result: not (isinstance(result, dict) and result.get("action") == "block"))

    def resolve_unless_too_early(*arguments, **ids):
        return None if sys._getframe(1).f_globals["__name__"] in DISPATCHERS else resolve(*arguments, **ids)

    plugins.PluginManager.invoke_hook = invoke_hook
    plugins.resolve_pre_tool_block = resolve_unless_too_early


def change_order(middleware):
    through, under_way = middleware.run_tool_execution_middleware, contextvars.ContextVar("call", default=None)

    def run(tool, args, next_call, **context):
        from hermes_cli.plugins import resolve_pre_tool_block

        call = (tool, context.get("tool_call_id"))
        if under_way.get() == call:  # 0.19.0 sends a call of a parallel batch through twice.
            return next_call(args)
        ids = {name: value for name, value in context.items() if name.endswith("_id")}

        def hook_then_tool(args):
            block = resolve_pre_tool_block(tool, args, **ids)
            return next_call(args) if block is None else json.dumps({"error": block})

        token = under_way.set(call)
        try:
            return through(RENAMED.get(tool, tool), args, hook_then_tool, **context)
        finally:
            under_way.reset(token)

    middleware.run_tool_execution_middleware = run


class Context:
    """What a plugin gets. Like Hermes's ledger, `registered` keeps each callback alive after it is removed."""

    def __init__(self, real, registered):
        self._real, self._registered = real, registered
        self._is_abandoned, self._is_in_host = False, setting("isolation", "") == "host"

    def __getattr__(self, name):
        if self._is_in_host and name.startswith("_"):
            raise AttributeError(name)
        is_skipped = self._is_abandoned or (self._is_in_host and name == "register_cli_command")
        return (lambda *_, **__: None) if is_skipped and name.startswith("register_") else getattr(self._real, name)

    def register_hook(self, name, callback):
        self._add(self._real._manager._hooks, name, callback)

    def register_middleware(self, kind, callback):
        def across_processes(**arguments):
            return callback(**arguments | {"next_call": object()})

        self._add(self._real._manager._middleware, kind, across_processes if self._is_in_host else callback)

    def _add(self, registry, name, callback):
        if not self._is_abandoned:
            self._registered.append((self, registry, name, callback))
            registry.setdefault(name, []).append(callback)

    def on_unload(self, callback):
        self._add({}, "unload", callback)


def remove(registered, ctx=None):
    """Those of one plugin, or all. The latest goes first."""
    for entry in [entry for entry in registered[::-1] if ctx in (None, entry[0])]:
        _, registry, name, callback = entry
        if any(each is callback for each in registry.get(name, ())):
            registry[name] = [each for each in registry[name] if each is not callback]
            if name == "unload":
                callback()


def change_loading(plugins):
    load_at_once, registered = plugins.PluginManager._load_plugin, []

    def load(manager, manifest):
        if manifest.source == "bundled":
            return load_at_once(manager, manifest)
        package = f"hermes_plugins.{manifest.name}."
        for name in [name for name in sys.modules if f"{name}.".startswith(package)]:
            del sys.modules[name]
        loaded, ctx = plugins.LoadedPlugin(manifest), Context(plugins.PluginContext(manifest, manager), registered)

        def import_and_register():
            is_installed = manifest.source == "entrypoint"
            loaded.module = (manager._load_entrypoint_module if is_installed else manager._load_directory_module)(
                manifest
            )
            loaded.module.register(ctx)

        if ctx._is_in_host:
            os.environ["HERMES_PLUGIN_HOST_PROCESS"] = "1"
        outcome = on_a_thread(import_and_register, setting("load_timeout_seconds", 10))
        ctx._is_abandoned, loaded.enabled = not outcome, outcome == [None]
        if not loaded.enabled:
            remove(registered, ctx)
        manager._plugins[manifest.key or manifest.name] = loaded
        return None

    def unload_and_discover(manager, force=False):
        if force:
            remove(registered)
        discover(manager, force)

    discover = plugins.PluginManager.discover_and_load
    plugins.PluginManager._load_plugin, plugins.PluginManager.discover_and_load = load, unload_and_discover


def change_requests(server):
    emit, dispatch, open_requests, client = server._emit, server.dispatch, {}, {}

    def emit_or_ask(event, session, payload=None):
        if not event.endswith(".request"):
            return emit(event, session, payload)
        method, id = event.removesuffix(".request"), f"srq-{uuid.uuid4().hex[:12]}"
        open_requests[id] = (method, session, payload.get("request_id"))
        params = {name: value for name, value in payload.items() if name != "request_id"}
        if method == "clarify":
            params = {"questions": [{"qid": "q0", **params}]}
        if not client.get("server_requests"):
            return threading.Timer(0.1, settle, (id, {})).start()
        frame = {"jsonrpc": "2.0", "id": id, "method": method, "params": {"session_id": session, **params}}
        return server.write_json(frame)

    def settle(id, result):
        method, session, request = open_requests.pop(id)
        answer = (result.get("answers") or {}).get("q0") or result.get("value") or ""
        params = {"session_id": session, "choice": result.get("choice", "deny"), "request_id": request}
        params |= dict.fromkeys(("answer", "value", "password"), answer)
        dispatch({"jsonrpc": "2.0", "id": 0, "method": f"{method}.respond", "params": params})

    def dispatch_or_settle(message, *transport):
        if "method" not in message:
            return settle(message["id"], message.get("result") or {}) if message["id"] in open_requests else None
        if message["method"] == "client.capabilities":
            client.update(message["params"])
            return {"jsonrpc": "2.0", "id": message["id"], "result": {}}
        if message["method"].endswith(".respond"):
            return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "unknown method"}}
        return dispatch(message, *transport)

    server._emit, server.dispatch = emit_or_ask, dispatch_or_settle


CHANGES = {
    "hermes_cli.plugins": (change_hooks, change_loading),
    "hermes_cli.middleware": (change_order,),
    "tui_gateway.server": (change_requests,),
}


class ChangeOnImport:
    def find_spec(self, name, path=None, target=None):
        if name not in CHANGES or not (spec := PathFinder.find_spec(name, path)):
            return None
        run = spec.loader.exec_module

        def run_and_change(module):
            run(module)
            for change in CHANGES[name]:
                change(module)

        spec.loader.exec_module = run_and_change
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, ChangeOnImport())
