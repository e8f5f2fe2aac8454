"""From a request to a task graph: split it into steps, gather what each needs, then plan what it does."""

from collections.abc import Iterable

from ..evidence import Evidence
from ..graph import Plan
from ..request import Request
from . import actions, hits, lookups, reading, searching, surroundings
from .commands import with_commands
from .describing import with_descriptions
from .draft import Draft
from .language import Language
from .lexicon import Lexicon
from .names import find_names
from .note_mentions import NoteMentions
from .notes import NoteRules
from .quoting import without_pasted
from .splitting import split
from .step import Step
from .workspace import Workspace

MAX_STEPS = 120

OPENING = (surroundings.traceback, surroundings.quoted)
NAMED_FILES = (actions.command, reading.named_files, reading.described_files)
EACH_STEP = (
    searching.large_file,
    lookups.pages,
    reading.referents,
    searching.by_content,
    searching.by_identifier,
    searching.by_properties,
    searching.listing,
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
CLOSING = (surroundings.stale, surroundings.changed, surroundings.overview, surroundings.tree)


class RuleStrategy:
    def __init__(self, languages: Iterable[Language]) -> None:
        languages = list(languages)
        self._lexicon = Lexicon(languages)
        self._mentions = NoteMentions(language.notes for language in languages)
        self._each_step = (*NAMED_FILES, *NoteRules(self._mentions).rules, *EACH_STEP)

    def __call__(self, request: Request, evidence: Evidence) -> Plan:
        workspace = Workspace(request, evidence)
        words = without_pasted(request.text)
        names = self._mentions.added_to(find_names(words, workspace), words, workspace)
        clauses = split(words, with_commands(names, words, self._lexicon), self._lexicon)
        # As with a very long text, the first and the last steps are the ones that ask.
        del clauses[MAX_STEPS * 2 // 3 : -MAX_STEPS // 3]
        steps = [with_descriptions(clause, workspace) for clause in clauses]
        whole = Step(words, (0, len(words)), [], [])

        draft = Draft(workspace, steps)
        for rules, step in ((OPENING, whole), *((self._each_step, step) for step in steps), (CLOSING, whole)):
            for rule in rules:
                if not draft.work.done and not draft.is_full:
                    draft.apply(rule, step)
            draft.next_step()
        return draft.plan()
