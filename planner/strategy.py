"""From a request to a task graph: split it into steps, gather what each needs, then plan what it does."""

from collections.abc import Iterable

from .draft import Draft
from .evidence import Evidence
from .graph import Plan
from .intent import actions
from .intent.unknown_orders import UnknownOrders
from .language.commands import with_commands
from .language.file_format import Language
from .language.lexicon import Lexicon
from .language.names import find_names
from .language.note_mentions import NoteMentions
from .language.splitting import split
from .language.step import Step
from .prefetch import files, hits, lookups, searches, unasked
from .prefetch.descriptions import with_descriptions
from .prefetch.namesakes import folders_in_reply, with_choice
from .prefetch.notes import NoteRules
from .prefetch.workspace import Workspace
from .request import Request

MAX_STEPS = 120

OPENING = (unasked.traceback, unasked.quoted)
NAMED_FILES = (actions.command, files.named_files, files.described_files)
EACH_STEP = (
    searches.large_file,
    lookups.pages,
    files.referents,
    searches.by_content,
    searches.by_identifier,
    searches.by_properties,
    searches.listing,
    hits.folder_contents,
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
CLOSING = (unasked.stale, unasked.changed, unasked.overview, unasked.tree, actions.not_understood)


class RuleStrategy:
    def __init__(self, languages: Iterable[Language]) -> None:
        languages = list(languages)
        self._lexicon = Lexicon(languages)
        self._unknown = UnknownOrders(languages)
        self._mentions = NoteMentions(language.notes for language in languages)
        self._each_step = (*NAMED_FILES, *NoteRules(self._mentions).rules, *EACH_STEP)

    def __call__(self, request: Request, evidence: Evidence) -> Plan:
        workspace = Workspace(request, evidence)
        steps = self._steps(workspace)
        # "The one in api" answers a question about the request before it, so that request is planned again.
        if (asked := evidence.texts("earlier_request")) and (folders := folders_in_reply(steps, workspace)):
            earlier = Workspace(request.model_copy(update={"text": asked[-1]}), evidence)
            if settled := with_choice(self._steps(earlier), folders):
                return self._plan(earlier, settled)
        return self._plan(workspace, steps)

    def _steps(self, workspace: Workspace) -> list[Step]:
        words = workspace.words
        names = self._mentions.added_to(find_names(words, workspace), words, workspace)
        clauses = split(words, with_commands(names, words, self._lexicon), self._lexicon, self._unknown)
        # As with a very long text, the first and the last steps are the ones that ask.
        workspace.is_cut |= len(clauses) > MAX_STEPS
        del clauses[MAX_STEPS * 2 // 3 : -MAX_STEPS // 3]
        return [with_descriptions(clause, workspace) for clause in clauses]

    def _plan(self, workspace: Workspace, steps: list[Step]) -> Plan:
        draft = Draft(workspace, steps)
        if workspace.is_cut:
            draft.missing.append("what the middle of this long request asks for: only its start and end were planned")
        whole = Step(workspace.words, (0, len(workspace.words)), [], [])
        draft.apply(OPENING, whole)
        for step in steps:
            draft.apply(self._each_step, step)
        draft.apply(CLOSING, whole)
        return draft.plan()
