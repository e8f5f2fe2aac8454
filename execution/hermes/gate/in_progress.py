"""One call between the gate's middleware and Hermes's tool.

Hermes is given a confined command's launcher, and not its text. What Hermes does by that text is made up for here.
"""

import json
from contextlib import ExitStack, suppress

from ....policy.authority.writes import FILE_TOOLS
from ...approvals.admission import Admission
from ...installed import internals
from ...write.running import ActionRun, with_note
from ..guards import answer_of_middleware
from . import edit_checks
from .ids import CallIds


class CallInProgress:
    def __init__(self, admission: Admission, stack: ExitStack) -> None:
        self._admission, self._stack, self.call = admission, stack, admission.call
        refusal = edit_checks.turn_off_linters() if self.call.tool in FILE_TOOLS else None
        self._run = run = refusal or admission.admit(stack)
        self.arguments = " ".join(filter(None, [run, admission.note])) if isinstance(run, str) else run.arguments
        """What the tool is given; or, for a call that does not run, what the model is told."""
        self.is_confined = self.call.tool == "terminal" and self.arguments != self.call.arguments
        was_shown = isinstance(run, ActionRun) and not (run.action.is_covered or run.action.trusted_by)
        if was_shown and self.call.tool == "write_file":
            stack.enter_context(edit_checks.overwrite_as_shown())

    def answer_of_a_guard(self, ids: CallIds, has_met_hooks: bool) -> object | None:
        """Shows a confined command's own text to the other guards. It raises if that cannot be done.

        Those are the other middleware and, in later releases, every `pre_tool_call`.
        """
        if not self.is_confined:
            return None
        answer = answer_of_middleware(self.call.tool, self.call.arguments, ids._asdict())
        if answer is None and not has_met_hooks:
            block = internals.ask_tool_hooks(self.call.tool, self.call.arguments, **ids._asdict())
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
            self._note_test_run(result)
            result = self._with_exit_code_explained(result)
        return with_note(result, self._admission.note) if self._admission.note else result

    def _with_exit_code_explained(self, result: object) -> object:
        """Otherwise a `grep` that finds nothing would wake a routine's model, and mark its job as failing."""
        with suppress(Exception):
            fields = json.loads(str(result))
            if meaning := internals.exit_code_meaning(self.call.arguments["command"], fields["exit_code"]):
                return json.dumps(fields | {"exit_code_meaning": meaning}, ensure_ascii=False)
        return result

    def _note_test_run(self, result: object) -> None:
        """Otherwise Hermes would spend a model call on asking for one."""
        with suppress(Exception):
            call, fields = self.call, json.loads(str(result))
            ran = {"command": call.arguments["command"], "exit_code": fields["exit_code"], "output": fields["output"]}
            internals.note_test_run(cwd=call.cwd, session_id=call.session, **ran)
