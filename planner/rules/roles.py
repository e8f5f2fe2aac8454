"""The part that each named file plays in its step: read, changed, created or left alone."""

from .step import Name, Step
from .workspace import extension


def is_folder(name: Name, step: Step) -> bool:
    if name.entries:
        return all(entry.kind == "folder" for entry in name.entries)
    last = name.text.rpartition("/")[2]
    if last in ("", "~", "..") or extension(last) or "/" not in name.text:
        return last in ("", "~", "..")
    is_opened = step.role(name) == "object" or step.has("file") or "/." in name.text
    return step.has("files", "folder", "listing") and not step.has("file") or not is_opened or step.orders("find")


def files(step: Step) -> list[Name]:
    return [name for name in step.named("path") if not is_folder(name, step) and step.role(name) != "except"]


def folders(step: Step) -> list[Name]:
    return [name for name in step.named("path") if is_folder(name, step) and step.role(name) != "except"]


def outputs(step: Step) -> list[Name]:
    """Files that the step writes from scratch."""
    if step.mood != "asked" or step.orders("read", "show", "remove", "move", "send", "run", "schedule", "remember"):
        return []
    return [name for name in files(step) if _is_output(name, step)]


def _is_output(name: Name, step: Step) -> bool:
    role = step.role(name)
    if name.entries:
        replaced = role == "into" or (role == "object" and step.verb and step.verb.verb_position != "last")
        return bool(replaced) and step.orders("create") and not step.orders("edit") and not name.described
    return role != "source" if step.orders("create") else role == "into" and not step.has("question")


def handles_whole_files(step: Step) -> bool:
    """ "Delete a.py" does; "delete the import from a.py" does not."""
    if step.orders("edit", "create") and step.has("attribute"):
        return True
    return step.orders("remove", "move") and not any(step.role(name) in ("inside", "source") for name in files(step))


def seeks_files(step: Step) -> bool:
    """The step is about files that it picks by their properties."""
    if step.named("glob") or step.has("files") and not step.has("file"):
        return True
    if step.has("kind") and (step.has("workspace", "folder", "bytes", "largest") or folders(step)):
        return True
    if not step.has("file", "folder"):
        return False
    is_picked = step.has("named", "containing", "newest", "oldest", "largest", "smallest", "seconds", "period", "bytes")
    return (
        is_picked or step.orders("find") or step.has("every", "kind", "listing", "count", "empty", "starting", "ending")
    )


def points_back(step: Step) -> bool:
    """By a pronoun, by "that file", or by naming nothing at all."""
    return (
        step.has("it", "them")
        or says_that_file(step)
        or (step.verb is not None and not step.names and not step.other_words())
    )


def says_that_file(step: Step) -> bool:
    nouns = ((cue, step.after(cue.end)) for cue in step.having("that", "the"))
    return any(
        noun is not None
        and noun.means("file", "document")
        and (cue.means("that") or (noun.means("file") and not seeks_files(step) and not step.other_words()))
        for cue, noun in nouns
    )


def is_about_files(step: Step) -> bool:
    return bool(step.named("path", "glob")) or step.has("file", "files", "folder", "workspace", "code")
