"""Plans a request: it is split into clauses, and the rules plan what each needs and then what it does."""

from .draft import Draft
from .evidence import Evidence, Request
from .graph import Plan
from .intent import actions
from .language.clause import Clause
from .language.parser import Parser
from .prefetch import files, lookups, notes, searches
from .prefetch.descriptions import folders_in_reply, with_choice
from .prefetch.topic_reads import known_names
from .prefetch.topics import with_topics
from .prefetch.workspace import Workspace

FIRST = (files.in_the_traceback,)
EACH_CLAUSE = (
    actions.command,
    files.described,
    files.named_files,
    notes.linked,
    notes.daily,
    notes.titled,
    notes.searched,
    searches.large_file,
    lookups.pages,
    files.referents,
    searches.by_content,
    searches.by_identifier,
    searches.by_properties,
    searches.listing,
    files.few_files,
    searches.best_hits,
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
LAST = (files.changed, files.look_around, actions.not_understood, notes.unasked, files.by_its_words)


class RuleStrategy:
    def __init__(self, parser: Parser) -> None:
        self.parser = parser

    def __call__(self, request: Request, evidence: Evidence) -> Plan:
        workspace = Workspace(request, evidence)
        parsed = self.parser.parse(workspace, known_names(workspace))
        # "The one in api" answers a question about the request before it, so that request is planned again.
        if (asked := evidence.texts("earlier_request")) and (folders := folders_in_reply(parsed.clauses, workspace)):
            earlier = Workspace(request.model_copy(update={"text": asked[-1]}), evidence)
            if settled := with_choice(self.parser.parse(earlier, {}).clauses, folders):
                draft = self._draft(earlier, settled)
                return draft.ruled_out.taken_from(draft.plan())
        draft = self._draft(workspace, parsed.clauses)
        return draft.ruled_out.taken_from(with_topics(draft.plan(), parsed, workspace))

    def _draft(self, workspace: Workspace, clauses: list[Clause]) -> Draft:
        draft = Draft(workspace, clauses, self.parser.notes)
        if workspace.is_cut:
            draft.missing.append("what the middle of this long request asks for: only its start and end were planned")
        draft.apply(FIRST, draft.whole)
        for clause in clauses:
            draft.apply(EACH_CLAUSE, clause)
        draft.apply(LAST, draft.whole)
        return draft
