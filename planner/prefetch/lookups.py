"""Rules that look somewhere other than the workspace."""

from ..draft import MAX_GOAL_CHARS, MAX_QUERY_CHARS, Draft, rule
from ..intent import roles
from ..intent.actions import risks_of
from ..language.file_format import Tag
from ..language.step import Step
from ..language.vocabulary import VERBS
from .workspace import name_words

MAX_URLS = 5
MAX_URL_CHARS = 800
_SUBJECT_WORDS: frozenset[Tag] = frozenset(
    {"live", "alias", "kind", "code", "machine", "document", "channel", "attribute"}
)


def _subject(step: Step, *also: Tag) -> str:
    """The step without its verb and its small words."""
    kept = _SUBJECT_WORDS.union(also, VERBS)
    parts = [(word.start, word.text) for word in step.other_words]
    parts += [(name.span[0], name.text) for name in step.names]
    parts += [(cue.start, step.spelled(cue.span)) for cue in step.cues if cue.tags & kept and cue is not step.verb]
    return " ".join(text for _, text in sorted(dict(parts).items()))[:MAX_QUERY_CHARS]


@rule("address-in-the-request", "address in the request")
def pages(step: Step, draft: Draft) -> None:
    urls = list(dict.fromkeys(name.text for name in step.named("url") if step.role(name) != "into"))
    if urls and _wants_the_pages(step):
        draft.add("web_extract", {"urls": [url[:MAX_URL_CHARS] for url in urls[:MAX_URLS]]}, draft.after(step))


def _wants_the_pages(step: Step) -> bool:
    """ "Write a summary of URL" does, and so does an address by itself; "send URL to Ana" does not."""
    if step.orders("create", "send"):
        return step.role(step.named("url")[0]) == "source"
    return step.asks or (step.gives_no_order and len(step.other_words) <= 3)


@rule("earlier-conversation", "earlier conversation")
def history(step: Step, draft: Draft) -> None:
    if step.has("history") and step.mood != "forbidden" and not step.orders("remember", "schedule", "remove"):
        draft.add("session_search", {"query": _subject(step)}, draft.after(step))
        draft.work.search = None


@rule("skill-in-the-request", "skill in the request")
def skills(step: Step, draft: Draft) -> None:
    if not step.has("skill") or step.mood == "forbidden":
        return
    said = " ".join(("", *name_words(step.text), ""))
    names = [name for name in draft.workspace.evidence.texts("skill") if f" {' '.join(name_words(name))} " in said]
    if step.orders("create", "edit", "remove", "remember"):
        goal = step.text[:MAX_GOAL_CHARS]
        draft.add(
            "skill_manage", {"goal": goal, "target": next(iter(names), None)}, draft.earlier.tasks, risks_of(step)
        )
        draft.work.done = True
    elif names:
        draft.add("skill_view", {"name": max(names, key=len)})
        draft.work.done = step.orders("run")
    elif step.asks and len(step.other_words) <= 2:
        draft.add("skills_list", {})


@rule("state-of-the-machine", "state of the machine")
def machine(step: Step, draft: Draft) -> None:
    if not step.has("machine") or draft.work.tasks:
        return
    is_the_topic_alone = not step.verb and not step.other_words
    if step.asks or step.orders("run") or is_the_topic_alone:
        draft.add("terminal", {"goal": step.text[:MAX_GOAL_CHARS]}, draft.after(step), effect="read")
        draft.work.done = step.orders("run")


def _is_a_heading(step: Step) -> bool:
    """ "Seoul weather" asks for it. Where verbs come last, words after the topic make a remark about it."""
    topic, others = step.having("live")[-1], step.other_words
    is_remark = topic.trails and any(word.start >= topic.end for word in others)
    return not step.verb and len(others) <= 2 and not is_remark


@rule("needs-the-web", "needs the web")
def web(step: Step, draft: Draft) -> None:
    if draft.work.tasks or step.mood != "asked":
        return
    if roles.is_about_files(step) and not step.has("web") and not roles.outputs(step):
        return
    is_live = step.has("live") and (step.asks or _is_a_heading(step)) and not step.has("changed")
    is_told = step.has("web") and step.asks
    if (is_live or is_told) and (query := _subject(step, "period", "newest", "number", "seconds")):
        draft.add("web_search", {"query": query}, draft.after(step))
