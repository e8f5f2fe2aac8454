"""One call between the gate's middleware and Hermes's tool.

Hermes is given a confined command's launcher, and not its text. What Hermes does by that text is made up for here.
"""

import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NoReturn

from ....policy.authority.writes import FILE_TOOLS
from ...write.admission import Admission
from ...write.records import GatedCall
from ...write.running import ActionRun, with_note
from ..internals import internal
from . import edit_checks
from .ids import CallIds
from .prompt import not_asked_again


class _OnlyAsked(Exception):
    """Ends a call that was only shown to a middleware."""


class CallInProgress:
    def __init__(self, admission: Admission, stack: ExitStack) -> None:
        self._admission, self._stack, self.call = admission, stack, admission.call
        refusal = edit_checks.turn_off() if self.call.tool in FILE_TOOLS else None
        self._run = run = refusal or admission.admit(stack)
        self.arguments = " ".join(filter(None, [run, admission.note])) if isinstance(run, str) else run.arguments
        """What the tool is given; or, for a call that does not run, what the model is told."""
        self.is_confined = self.call.tool == "terminal" and self.arguments != self.call.arguments
        if isinstance(run, ActionRun) and run.action.command and not self.is_confined:
            stack.enter_context(not_asked_again(run.action.command))

    def answer_of_a_guard(self, ids: CallIds, gate: object, has_met_hooks: bool) -> object | None:
        """Shows a confined command's own text to the guards that come after `gate`. It raises if that cannot be done.

        Those are the later middleware and, in later releases, every `pre_tool_call`.
        """
        if not self.is_confined:
            return None
        from hermes_cli.plugins import get_plugin_manager, resolve_pre_tool_block

        chain = get_plugin_manager()._middleware.get("tool_execution", [])
        answers = (_answer_in_place_of_the_tool(guard, self.call, ids) for guard in chain[chain.index(gate) + 1 :])
        answer = next((answer for answer in answers if answer is not None), None)
        if answer is None and not has_met_hooks:
            block = resolve_pre_tool_block(self.call.tool, self.call.arguments, **ids._asdict())
            answer = block and json.dumps({"error": block})
        if answer:
            self.finish(json.dumps({"error": "not run, since another plugin answered in its place"}))
        return answer or None

    def finish(self, result: object) -> object:
        """What the model is given."""
        assert not isinstance(self._run, str)
        result, refusal = self._run.finish(result)
        if refusal:
            self._stack.close()  # Other calls need not wait while a person is asked.
            return json.dumps({"error": self._admission.hold_refused(refusal, result)}, ensure_ascii=False)
        if self.is_confined:
            result = self._as_if_unconfined(result)
        return with_note(result, self._admission.note) if self._admission.note else result

    def _as_if_unconfined(self, result: object) -> object:
        """Hermes explains an exit status, such as grep's 1, and notes a test run so as not to ask the model for one."""
        with suppress(Exception):
            call, fields = self.call, json.loads(str(result))
            command, status = call.arguments["command"], fields["exit_code"]
            if meaning := internal("tools.terminal_tool", "_interpret_exit_code")(command, status):
                result = json.dumps({**fields, "exit_code_meaning": meaning}, ensure_ascii=False)
            record = internal("agent.verification_evidence", "record_terminal_result")
            record(command=command, cwd=call.cwd, session_id=call.session, exit_code=status, output=fields["output"])
        return result


def _answer_in_place_of_the_tool(middleware: Callable[..., object], call: GatedCall, ids: CallIds) -> object | None:
    passed_on = []

    def tool(arguments: object = None) -> NoReturn:
        passed_on.append(arguments)
        raise _OnlyAsked

    with suppress(Exception):  # Hermes, too, skips a middleware that raises.
        shown = {"args": dict(call.arguments), "original_args": dict(call.arguments), **ids._asdict()}
        answer = middleware(tool_name=call.tool, next_call=tool, telemetry_schema_version="", **shown)
        return None if passed_on else answer
    return None
