"""Rules that look somewhere other than the workspace."""

from ..capabilities import Risk
from . import roles
from .draft import Draft, rule
from .language import Tag
from .lexicon import VERBS
from .step import Step
from .workspace import name_words

MAX_QUERY_CHARS = 200
_SUBJECT_WORDS: frozenset[Tag] = frozenset(
    {"live", "alias", "kind", "code", "machine", "document", "channel", "attribute"}
)


def subject(step: Step, *also: Tag) -> str:
    """The step without its verb and its small words."""
    kept = _SUBJECT_WORDS.union(also, VERBS)
    parts = [(word.start, word.text) for word in step.other_words()]
    parts += [(name.span[0], name.text) for name in step.names]
    parts += [
        (cue.start, step.request[cue.start : cue.end]) for cue in step.cues if cue.tags & kept and cue is not step.verb
    ]
    return " ".join(text for _, text in sorted(dict(parts).items()))[:MAX_QUERY_CHARS]


def _looks(step: Step) -> bool:
    return step.asks or (step.mood == "asked" and step.orders("create", "send"))


@rule("address in the request")
def pages(step: Step, draft: Draft) -> None:
    urls = [name.text for name in step.named("url") if step.role(name) != "into"]
    is_alone = not step.verb and len(step.other_words()) <= 3 and step.mood == "asked"
    if (
        urls
        and (_looks(step) or is_alone)
        and not (step.orders("create", "send") and step.role(step.named("url")[0]) != "source")
    ):
        draft.add("web_extract", {"urls": [url[:800] for url in dict.fromkeys(urls)][:5]}, draft.after(step))


@rule("earlier conversation")
def history(step: Step, draft: Draft) -> None:
    if step.has("history") and step.mood != "forbidden" and not step.orders("remember", "schedule", "remove"):
        draft.add("session_search", {"query": subject(step)}, draft.after(step))
        draft.work.search = None


@rule("the user's notes")
def notes(step: Step, draft: Draft) -> None:
    """For a language that has only words for the notes, and no `[notes]` table."""
    if step.has("notes") and step.asks and not draft.work.on_files:
        draft.add("search_notes", {"query": subject(step)}, draft.after(step))


@rule("skill in the request")
def skills(step: Step, draft: Draft) -> None:
    if not step.has("skill") or step.mood == "forbidden":
        return
    said = " ".join(("", *name_words(step.text), ""))
    names = [name for name in draft.workspace.evidence.texts("skill") if f" {' '.join(name_words(name))} " in said]
    if step.orders("create", "edit", "remove", "remember"):
        risks: list[Risk] = ["destructive"] if step.orders("remove") else []
        draft.add(
            "skill_manage",
            {"goal": step.text[:MAX_QUERY_CHARS], "target": next(iter(names), None)},
            draft.earlier.tasks,
            risks,
        )
        draft.work.done = True
    elif names:
        draft.add("skill_view", {"name": max(names, key=len)})
        draft.work.done = step.orders("run")
    elif step.asks and len(step.other_words()) <= 2:
        draft.add("skills_list", {})


@rule("state of the machine")
def machine(step: Step, draft: Draft) -> None:
    is_all = not step.verb and not step.other_words()
    if step.has("machine") and (step.asks or step.orders("run") or is_all) and not draft.work.tasks:
        draft.add("terminal", {"goal": step.text[:MAX_QUERY_CHARS]}, draft.after(step), effect="read")
        draft.work.done = step.orders("run")


def _is_a_heading(step: Step) -> bool:
    """ "Seoul weather" asks for it. Where verbs come last, words after the topic make a remark about it."""
    topic, others = step.having("live")[-1], step.other_words()
    is_remark = topic.verb_position == "last" and any(word.start >= topic.end for word in others)
    return not step.verb and len(others) <= 2 and not is_remark


@rule("needs the web")
def web(step: Step, draft: Draft) -> None:
    if (
        draft.work.tasks
        or step.mood != "asked"
        or (roles.is_about_files(step) and not step.has("web") and not roles.outputs(step))
    ):
        return
    is_live = step.has("live") and (step.asks or _is_a_heading(step)) and not step.has("changed")
    is_told = step.has("web") and (step.asks or (step.verb is None and step.has("question")))
    if (is_live or is_told) and (query := subject(step, "period", "newest", "number", "seconds")):
        draft.add("web_search", {"query": query}, draft.after(step))
