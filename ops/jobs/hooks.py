"""Hermes's hooks for a run of a changed job: saved results, the verdict on a control, and word to the operator."""

import json
import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...execution.evidence.history import text_of
from ...execution.hermes.adapter import harmless
from ...execution.hermes.cron import is_silence, job_of_session
from ...execution.hermes.guards import is_question
from ...execution.hermes.host import current_home
from ...execution.hermes.internals import internal
from ...execution.jobs.job import model_jobs, why_lapsed
from ...execution.jobs.outputs import closing_in
from ...execution.jobs.records import LastOpening
from ...execution.jobs.store import JobStore
from ...execution.jobs.woken_run import WokenRun

MAX_OPEN_RUNS = 64
_NOTE = "This call was made for you just before this run, in a shell of its own, and was not made again."
log = logging.getLogger("hermes_planner")


@dataclass
class _JobSession:
    home: Path
    job: str
    run: WokenRun | None = None
    lapsed: str | None = None


def attach_jobs(ctx: Any) -> None:
    hooks = JobHooks()
    ctx.register_hook("pre_llm_call", harmless(hooks.pre_llm_call))
    ctx.register_hook("post_tool_call", harmless(hooks.post_tool_call))
    ctx.register_hook("transform_llm_output", harmless(hooks.transform_llm_output))
    ctx.register_middleware("tool_execution", hooks.tool_execution)


class JobHooks:
    def __init__(self) -> None:
        self._sessions: dict[str, _JobSession] = {}

    def pre_llm_call(self, session_id: str, user_message: object, **_: Any) -> None:
        self._sessions.pop(session_id, None)
        closing = closing_in(text_of(user_message))
        if not (job := job_of_session(session_id) or (closing and closing.job)):
            return
        home = Path(current_home())
        store = JobStore(home)
        if not ((changed := store.load(job)) and changed.in_force()):
            return
        session = _JobSession(home, job, lapsed=why_lapsed(changed, model_jobs(home).get(job)))
        if closing and (last := store.last_opening(job)) and last.receipt == closing.receipt:
            session.run = WokenRun(last, changed.the("quiet"))
        for oldest in list(self._sessions)[:-MAX_OPEN_RUNS]:
            self._sessions.pop(oldest, None)
        self._sessions[session_id] = session

    def tool_execution(
        self, tool_name: str, args: Any, next_call: Callable[[Any], Any], session_id: str = "", **ids: Any
    ) -> Any:
        run = self._run_of(session_id, ids)
        if not (saved := run and isinstance(args, Mapping) and run.saved_for(tool_name, args)):
            return next_call(args)
        if cd := saved.change_of_directory:  # The model's next command counts on it.
            next_call(dict(cd.arguments))
        try:
            return json.dumps({**json.loads(saved.result), "note": _NOTE}, ensure_ascii=False)
        except (ValueError, TypeError):
            return saved.result

    def post_tool_call(self, tool_name: str, args: Any, session_id: str = "", **ids: Any) -> None:
        if run := self._run_of(session_id, ids):
            run.saw(tool_name, args if isinstance(args, Mapping) else {})

    def transform_llm_output(self, response_text: str, session_id: str, **others: Any) -> str | None:
        """The job's own delivery is the one way that is known to reach its operator."""
        session = self._sessions.pop(session_id, None)
        if not (session and (notice := _conclude(session, response_text))):
            return None
        # Hermes takes the first plugin's answer, and another plugin's may be a scrubbed one.
        fire = internal("hermes_cli.plugins", "invoke_hook")
        answers = fire("transform_llm_output", response_text=response_text, session_id=session_id, **others)
        answer = next((answer for answer in answers if answer and isinstance(answer, str)), response_text)
        return notice if is_silence(answer) else f"{answer}\n\n{notice}"

    def _run_of(self, session_id: str, ids: Mapping[str, Any]) -> WokenRun | None:
        session = self._sessions.get(session_id)
        return session.run if session and not is_question(ids.get("tool_call_id")) else None


def _conclude(session: _JobSession, answer: str) -> str | None:
    """What the operator must be told, if anything."""
    from . import changes

    run = session.run
    if session.lapsed:
        _apart(changes.end_if_lapsed, session.home, session.job)
        return f"Planner: the changes to this job have lapsed, because {session.lapsed}. It runs as it did before them."
    if not (run and run.opening.is_control):
        return None
    if why := run.objection(answer):
        # Until that is stored, the control counts as unanswered, and each quiet run is another.
        _apart(changes.end_skipping, session.home, session.job, why)
        return (
            f"Planner: quiet runs of this job are no longer skipped, because {why}. "
            f"The last {run.opening.skipped} were, so they may have missed it too."
        )
    if run.confirms:
        JobStore(session.home).save_opening(session.job, LastOpening(receipt=run.opening.receipt))
    return None


def _apart(change: Callable[..., None], *arguments: object) -> None:
    """It may start Hermes's command or wait for a lock, and the answer must not wait for that."""

    def attempt() -> None:
        try:
            change(*arguments)
        except Exception as error:
            log.warning("planner: a job's change could not be ended, and the next run tries again: %r", error)

    threading.Thread(target=attempt, name="planner-job", daemon=False).start()
