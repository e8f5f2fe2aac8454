"""From a request to a task graph: split it into steps, gather what each needs, then plan what it does."""

from collections.abc import Iterable

from .draft import Draft
from .evidence import Evidence
from .graph import Plan
from .intent import actions, subjects
from .intent.unknown_orders import UnknownOrders
from .language.commands import with_commands
from .language.file_format import Language
from .language.lexicon import Lexicon
from .language.names import find_names
from .language.note_mentions import NoteMentions
from .language.splitting import split
from .language.step import Step
from .prefetch import hits, lookups, searches
from .prefetch.candidates import Candidate, gather
from .prefetch.descriptions import with_descriptions
from .prefetch.files import reading
from .prefetch.gain import Weights, choose
from .prefetch.namesakes import folders_in_reply, with_choice
from .prefetch.notes import NoteRules
from .prefetch.weights import WEIGHTS
from .prefetch.workspace import Workspace
from .request import Request

MAX_STEPS = 66

OPENING = reading("in-the-traceback")
NAMED_FILES = (
    actions.command,
    *reading("named-in-the-request", "described-in-the-request", "like-the-last-file"),
    subjects.named_files,
)
EACH_STEP = (
    searches.large_file,
    lookups.pages,
    subjects.referents,
    searches.by_content,
    searches.by_identifier,
    searches.by_properties,
    searches.listing,
    *reading("few-files-in-the-folder"),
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
CLOSING = (
    *reading("test-of-a-named-module", "changed-since-it-was-read", "changed-since-the-last-turn"),
    *reading("words-of-its-name", "asked-about-the-project", "lay-of-the-land"),
    searches.newest,
    actions.not_understood,
)


class RuleStrategy:
    def __init__(self, languages: Iterable[Language], weights: Weights = WEIGHTS) -> None:
        self._weights = weights
        languages = list(languages)
        self._lexicon = Lexicon(languages)
        self._unknown = UnknownOrders(languages)
        self._mentions = NoteMentions(language.notes for language in languages)
        notes = NoteRules(self._mentions)
        self._each_step = (*NAMED_FILES, *notes.rules, *EACH_STEP)
        self._closing = (*CLOSING, notes.unasked)

    def __call__(self, request: Request, evidence: Evidence) -> Plan:
        workspace = Workspace(request, evidence)
        steps = self._steps(workspace)
        # "The one in api" answers a question about the request before it, so that request is planned again.
        if (asked := evidence.texts("earlier_request")) and (folders := folders_in_reply(steps, workspace)):
            earlier = Workspace(request.model_copy(update={"text": asked[-1]}), evidence)
            if settled := with_choice(self._steps(earlier), folders):
                return self._plan(earlier, settled)
        return self._plan(workspace, steps)

    def candidates(self, request: Request, evidence: Evidence) -> list[Candidate]:
        """All that a plan would choose from, for fitting the weights."""
        workspace = Workspace(request, evidence)
        return gather(self._steps(workspace), workspace)

    def _steps(self, workspace: Workspace) -> list[Step]:
        words = workspace.words
        names = self._mentions.added_to(find_names(words, workspace), words, workspace)
        clauses = split(words, with_commands(names, words, self._lexicon), self._lexicon, self._unknown)
        # As with a very long text, the first and the last steps are the ones that ask.
        workspace.is_cut |= len(clauses) > MAX_STEPS
        del clauses[MAX_STEPS * 2 // 3 : -MAX_STEPS // 3]
        return [with_descriptions(clause, workspace) for clause in clauses]

    def _plan(self, workspace: Workspace, steps: list[Step]) -> Plan:
        draft = Draft(workspace, steps, choose(gather(steps, workspace), self._weights))
        if workspace.is_cut:
            draft.missing.append("what the middle of this long request asks for: only its start and end were planned")
        draft.apply(OPENING, draft.whole)
        for step in steps:
            draft.apply(self._each_step, step)
        draft.apply(self._closing, draft.whole)
        return draft.plan()
