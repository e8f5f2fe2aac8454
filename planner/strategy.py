"""From a request to a task graph: split it into steps, gather what each needs, then plan what it does."""

from .draft import Draft
from .evidence import Evidence
from .graph import Plan
from .intent import actions, subjects
from .language.parser import Parser
from .language.step import Step
from .prefetch import files, hits, lookups, searches
from .prefetch.namesakes import folders_in_reply, with_choice
from .prefetch.notes import NoteRules
from .prefetch.topic_reads import Surroundings
from .prefetch.topics import with_topics
from .prefetch.workspace import Workspace
from .request import Request

OPENING = (files.in_the_traceback,)
NAMED_FILES = (actions.command, files.described, subjects.named_files)
EACH_STEP = (
    searches.large_file,
    lookups.pages,
    subjects.referents,
    searches.by_content,
    searches.by_identifier,
    searches.by_properties,
    searches.listing,
    files.few_files,
    hits.best_hits,
    lookups.history,
    lookups.skills,
    lookups.machine,
    lookups.web,
    actions.schedule,
    actions.remember,
    actions.judge,
    actions.send,
    actions.run,
    actions.handle,
    actions.create,
    actions.edit,
)
CLOSING = (files.changed, files.look_around, actions.not_understood)


class RuleStrategy:
    def __init__(self, parser: Parser) -> None:
        self.parser = parser
        notes = NoteRules(parser.notes)
        self._each_step = (*NAMED_FILES, *notes.rules, *EACH_STEP)
        self._closing = (*CLOSING, notes.unasked, files.by_its_words)

    def __call__(self, request: Request, evidence: Evidence) -> Plan:
        workspace, around = Workspace(request, evidence), Surroundings(evidence)
        parsed = self.parser.parse(workspace, around.names)
        # "The one in api" answers a question about the request before it, so that request is planned again.
        if (asked := evidence.texts("earlier_request")) and (folders := folders_in_reply(parsed.steps, workspace)):
            earlier = Workspace(request.model_copy(update={"text": asked[-1]}), evidence)
            if settled := with_choice(self.parser.parse(earlier, {}).steps, folders):
                return self._plan(earlier, settled)
        return with_topics(self._plan(workspace, parsed.steps), parsed, workspace, around)

    def _plan(self, workspace: Workspace, steps: list[Step]) -> Plan:
        draft = Draft(workspace, steps)
        if workspace.is_cut:
            draft.missing.append("what the middle of this long request asks for: only its start and end were planned")
        draft.apply(OPENING, draft.whole)
        for step in steps:
            draft.apply(self._each_step, step)
        draft.apply(self._closing, draft.whole)
        return draft.plan()
