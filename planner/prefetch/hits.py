"""The rule that reads what a search turns up."""

from ..draft import Draft, rule
from ..graph import Ref, Task
from ..intent import roles
from ..language.step import Step

BEST_HITS = 2


@rule("best-hits-of-the-search", "best hits of the search")
def best_hits(step: Step, draft: Draft) -> None:
    if draft.work.files or step.mood != "asked":
        return
    inherited = _inherited_search(step, draft)
    if not (task := draft.work.search or inherited):
        return
    draft.work.search = task
    search, is_inherited = draft.tasks[task], task == inherited
    if not _has_best_hits(search, step, is_inherited) or draft.holds_off_limits(str(search.arguments["path"])):
        return
    is_one_file = step.has("file") and not step.has("files")
    opens_them = step.orders("read", "show") and (is_inherited or is_one_file)
    if opens_them or roles.works_on_contents(step):
        if not (opens_them or is_inherited or step.orders("judge")):
            draft.guess("likely-hit", "a hit of the search that may hold the answer")
        for hit in range(1 if _wants_one_hit(search, step) else BEST_HITS):
            draft.add("read_file", {"path": Ref(task=task, hit=hit)}, [task])


def _has_best_hits(search: Task, step: Step, is_inherited: bool) -> bool:
    if search.arguments.get("kind") == "folder":
        return False
    return search.arguments.get("target") == "content" or (step.asks and ("sort" in search.arguments or is_inherited))


def _wants_one_hit(search: Task, step: Step) -> bool:
    is_superlative = "sort" in search.arguments and not step.has("files", "them")
    is_for_an_identifier = "\\b" in str(search.arguments["pattern"])
    return step.has("it") or is_superlative or is_for_an_identifier


def _inherited_search(step: Step, draft: Draft) -> str | None:
    return (
        draft.earlier.search if draft.earlier.search and not draft.earlier.files and roles.points_back(step) else None
    )
