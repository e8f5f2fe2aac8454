"""Keeps the write gate registered for as long as its process lives. Standard library only.

Hermes drops a plugin's callbacks when it reloads its plugins, and later releases also when one loads too slowly. Other
conversations go on meanwhile. This module learns of it from `on_unload` where Hermes has that, from a callback that
only Hermes holds being freed, and failing those from Python's audit hook, which fires at nearly anything that a thread
does next. It then registers the gate again, or ends the process.
"""

import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NoReturn

from .bypass import refuse_outside_runtime

# A reload can evict this package from `sys.modules`, so the registration is kept under a name of its own.
_SLOT = "_hermes_planner_gate"
_DROPPED = "Hermes unloaded the write gate, as it does if a plugin outlasts plugins.load_timeout_seconds; raise that"
Callback = Callable[..., Any]


def current_registration() -> "GateRegistration | None":
    return getattr(sys.modules.get(_SLOT), "registration", None)


class _MiddlewareTable(dict[str, list[Callback]]):
    """Hermes's table of middleware, from which the gate's cannot be missing even for an instant.

    The hook lets a call by that the middleware is to confine or ask about. Without that, it would simply run.
    """

    def __init__(self, table: dict[str, list[Callback]], gate: Callback) -> None:
        super().__init__(table)
        self._gate = gate

    def get(self, kind: str, default: Any = None) -> Any:
        found = list(super().get(kind, ()))
        return [self._gate, *found] if kind == "tool_execution" and self._gate not in found else found or default


class GateRegistration:
    """The gate registers with it as with Hermes's `ctx`. `attach` passes that on."""

    def __init__(self, gate: Any, end_process: Callable[[str], NoReturn]) -> None:
        self.gate, self._end_process = gate, end_process
        self._hooks: dict[str, Callback] = {}
        self._middleware: dict[str, Callback] = {}
        self._contexts: dict[Any, Any] = {}
        """By plugin manager: later releases have one for each profile."""
        self._lock, self._is_restoring = threading.RLock(), False

    def register_hook(self, name: str, callback: Callback) -> None:
        self._hooks[name] = callback

    def register_middleware(self, kind: str, callback: Callback) -> None:
        self._middleware[kind] = callback

    def attach(self, ctx: Any) -> None:
        """Call it at each load of the plugin."""
        manager = getattr(ctx, "_manager", None)
        if manager is None:  # In a plugin host, Hermes's registry is out of sight.
            self._register(ctx, None)
            return
        if not hasattr(manager._middleware, "_gate"):
            manager._middleware = _MiddlewareTable(manager._middleware, self._middleware["tool_execution"])
        self._contexts = self._contexts | {manager: ctx}
        self._restore()
        if current_registration() is None:
            sys.modules[_SLOT] = slot = ModuleType(_SLOT)
            vars(slot)["registration"] = self
            sys.addaudithook(self._audit)
        self._watch_for_reload(ctx)

    def _watch_for_reload(self, ctx: Any) -> None:
        """Hermes empties its hooks and then its middleware, so each is back before the other goes.

        A running tool keeps the gate's own callbacks alive. These are of kinds that Hermes holds only for an instant.
        """
        hook, middleware = (lambda **_: None), (lambda **_: None)
        for callback in (hook, middleware):
            weakref.finalize(callback, self._restore).atexit = False
        ctx.register_hook("subagent_start", hook)
        ctx.register_middleware("tool_request", middleware)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "builtins.id":  # Copying one request raises thousands.
            return
        if event == "subprocess.Popen":
            refuse_outside_runtime(arguments[1])
        for manager in self._contexts:
            if not self._stands_in(manager):
                self._restore()

    def _stands_in(self, manager: Any) -> bool:
        hooks, middleware = manager._hooks.get("pre_tool_call", ()), dict.get(manager._middleware, "tool_execution", ())
        return self._hooks["pre_tool_call"] in hooks and self._middleware["tool_execution"] in middleware

    def _restore(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        # Any thread can get here, holding any lock, so it never waits for long.
        if is_exiting() or not self._lock.acquire(timeout=1):
            return
        try:
            if not self._is_restoring:
                self._restore_or_end()
        finally:
            self._lock.release()

    def _restore_or_end(self) -> None:
        self._is_restoring = True  # Registering raises audit events of its own.
        try:
            for manager, ctx in self._contexts.items():
                # Hermes may be in the middle of removing them, on another thread.
                for _ in range(len(self._hooks) + len(self._middleware) + 1):
                    if not self._register(ctx, manager):
                        break
                else:
                    self._end_process(_DROPPED)
        except Exception as error:
            self._end_process(f"the write gate cannot register with this Hermes: {error!r}")
        finally:
            self._is_restoring = False

    def _register(self, ctx: Any, manager: Any) -> bool:
        """Whether anything was missing."""
        hooks = list(_missing(self._hooks, manager._hooks if manager else {}))
        middleware = list(_missing(self._middleware, manager._middleware if manager else {}))
        if manager and (hooks or middleware) and hasattr(ctx, "on_unload"):
            # Later releases undo registrations from the last to the first, so this runs just after the gate's go.
            ctx.on_unload(self._restore)
        for kind, callback in middleware:
            ctx.register_middleware(kind, callback)
        for name, callback in hooks:
            ctx.register_hook(name, callback)
        return bool(hooks or middleware)


def _missing(ours: dict[str, Callback], registry: dict[str, list[Callback]]) -> Iterator[tuple[str, Callback]]:
    return ((name, callback) for name, callback in ours.items() if callback not in dict.get(registry, name, ()))
