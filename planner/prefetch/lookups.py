"""Rules that look somewhere other than the workspace."""

from ..draft import MAX_GOAL_CHARS, MAX_QUERY_CHARS, Draft, rule
from ..intent import roles
from ..intent.actions import risks_of
from ..language.clause import Clause
from ..language.file_format import Tag
from ..language.lexicon import VERBS
from .workspace import name_words

MAX_URLS = 5
MAX_URL_CHARS = 800
_SUBJECT_WORDS: frozenset[Tag] = frozenset(
    {"live", "alias", "kind", "code", "machine", "document", "channel", "attribute"}
)


def _subject(clause: Clause, *also: Tag) -> str:
    """The clause without its verb and its small words."""
    kept = _SUBJECT_WORDS.union(also, VERBS)
    parts = [(word.start, word.text) for word in clause.other_words]
    parts += [(name.span[0], name.text) for name in clause.names]
    parts += [
        (cue.start, clause.spelled(cue.span)) for cue in clause.cues if cue.tags & kept and cue is not clause.verb
    ]
    return " ".join(text for _, text in sorted(dict(parts).items()))[:MAX_QUERY_CHARS]


@rule("address-in-the-request", "address in the request")
def pages(clause: Clause, draft: Draft) -> None:
    urls = list(dict.fromkeys(name.text for name in clause.named("url") if clause.role(name) != "into"))
    if urls and _wants_the_pages(clause):
        draft.add("web_extract", {"urls": [url[:MAX_URL_CHARS] for url in urls[:MAX_URLS]]}, draft.after(clause))


def _wants_the_pages(clause: Clause) -> bool:
    """Whether the pages are to be read, as in "write a summary of URL", and not as in "send URL to Ana"."""
    if clause.orders("create", "send"):
        return clause.role(clause.named("url")[0]) == "source"
    return clause.asks or (clause.gives_no_order and len(clause.other_words) <= 3)


@rule("earlier-conversation", "earlier conversation")
def history(clause: Clause, draft: Draft) -> None:
    if clause.has("history") and clause.mood != "forbidden" and not clause.orders("remember", "schedule", "remove"):
        draft.add("session_search", {"query": _subject(clause)}, draft.after(clause))
        draft.work.search = None


@rule("skill-in-the-request", "skill in the request")
def skills(clause: Clause, draft: Draft) -> None:
    if not clause.has("skill") or clause.mood == "forbidden":
        return
    said = " ".join(("", *name_words(clause.text), ""))
    names = [name for name in draft.workspace.texts("skill") if f" {' '.join(name_words(name))} " in said]
    if clause.orders("create", "edit", "remove", "remember"):
        goal = clause.text[:MAX_GOAL_CHARS]
        draft.add(
            "skill_manage", {"goal": goal, "target": next(iter(names), None)}, draft.earlier.tasks, risks_of(clause)
        )
        draft.work.done = True
    elif names:
        draft.add("skill_view", {"name": max(names, key=len)})
        draft.work.done = clause.orders("run")
    elif clause.asks and len(clause.other_words) <= 2:
        draft.add("skills_list", {})


@rule("state-of-the-machine", "state of the machine")
def machine(clause: Clause, draft: Draft) -> None:
    if not clause.has("machine") or draft.work.tasks:
        return
    is_the_topic_alone = not clause.verb and not clause.other_words
    if clause.asks or clause.orders("run") or is_the_topic_alone:
        draft.add("terminal", {"goal": clause.text[:MAX_GOAL_CHARS]}, draft.after(clause), effect="read")
        draft.work.done = clause.orders("run")


def _is_a_heading(clause: Clause) -> bool:
    """Whether a bare topic asks for it, as "Seoul weather" does. Where verbs come last, more words make a remark."""
    topic, others = clause.having("live")[-1], clause.other_words
    is_remark = topic.trails and any(word.start >= topic.end for word in others)
    return not clause.verb and len(others) <= 2 and not is_remark


@rule("needs-the-web", "needs the web")
def web(clause: Clause, draft: Draft) -> None:
    if draft.work.tasks or clause.mood != "asked":
        return
    if roles.is_about_files(clause) and not clause.has("web") and not roles.outputs(clause):
        return
    is_live = clause.has("live") and (clause.asks or _is_a_heading(clause)) and not clause.has("changed")
    is_told = clause.has("web") and clause.asks
    if (is_live or is_told) and (query := _subject(clause, "period", "newest", "number", "seconds")):
        draft.add("web_search", {"query": query}, draft.after(clause))
