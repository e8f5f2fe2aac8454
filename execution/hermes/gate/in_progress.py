"""One call between the gate's middleware and Hermes's tool.

Hermes is given a confined command's launcher, and not its text. What Hermes does by that text is made up for here.
"""

import json
from contextlib import ExitStack, suppress

from ...write.admission import Admission
from ...write.running import ActionRun, with_note
from ..internals import internal
from .ids import CallIds
from .prompt import not_asked_again


class CallInProgress:
    def __init__(self, admission: Admission, stack: ExitStack) -> None:
        self._admission, self._stack, self.call = admission, stack, admission.call
        self._run = run = admission.admit(stack)
        self.arguments = " ".join(filter(None, [run, admission.note])) if isinstance(run, str) else run.arguments
        """What the tool is given; or, for a call that does not run, what the model is told."""
        self.is_confined = self.call.tool == "terminal" and self.arguments != self.call.arguments
        if isinstance(run, ActionRun) and run.action.command and not self.is_confined:
            stack.enter_context(not_asked_again(run.action.command))

    def other_guards_block(self, ids: CallIds) -> str | None:
        """For a release in which `pre_tool_call` comes after the middleware. It raises if they cannot be asked."""
        if not self.is_confined:
            return None
        from hermes_cli.plugins import resolve_pre_tool_block

        block: str | None = resolve_pre_tool_block(self.call.tool, self.call.arguments, **ids._asdict())
        return block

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
