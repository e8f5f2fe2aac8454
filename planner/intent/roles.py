"""The part that each named file plays in its step: read, changed, created or left alone."""

from ..evidence import Entry
from ..language.file_format import Tag
from ..language.step import Name, Step
from ..prefetch.workspace import DOCUMENTS, extension

MAX_ALIKE = 3
SMALL_FILE_BYTES = 4_000
_NEVER_WRITE_ONE: tuple[Tag, ...] = ("read", "show", "find", "remove", "move", "send", "run", "schedule", "remember")
_HAND_IT_ON: tuple[Tag, ...] = ("run", "operate", "publish", "send")
_RUNNERS = frozenset({"source", ".", "sudo", "nohup", "nice", "time", "zsh", "perl", "ruby", "php"})
_PICKING: tuple[Tag, ...] = (
    "named", "starting", "ending", "containing", "kind", "newest", "oldest", "largest", "smallest", "empty",
    "seconds", "period", "bytes", "every", "listing", "count",
)  # fmt: skip


def is_folder(name: Name, step: Step) -> bool:
    if name.entries:
        return all(entry.kind == "folder" for entry in name.entries)
    last = name.text.rpartition("/")[2]
    if last in ("", "~", ".."):
        return True
    if extension(last) or "/" not in name.text:
        return False
    # A path such as /etc/hosts could be either, so the words around it decide.
    is_opened = step.role(name) == "object" or step.has("file") or "/." in name.text
    is_called_one = step.has("files", "folder", "listing") and not step.has("file")
    return is_called_one or not is_opened or step.orders("find", "list")


def files(step: Step) -> list[Name]:
    return [name for name in step.named("path") if not is_folder(name, step) and step.role(name) != "except"]


def folders(step: Step) -> list[Name]:
    return [name for name in step.named("path") if is_folder(name, step) and step.role(name) != "except"]


def inputs(step: Step) -> list[Name]:
    """Files that the step works on as they are."""
    made = outputs(step)
    return [name for name in files(step) if name not in made] if step.mood != "forbidden" else []


def outputs(step: Step) -> list[Name]:
    """Files that the step writes from scratch."""
    if step.mood != "asked" or step.orders(*_NEVER_WRITE_ONE) or _renames(step):
        return []
    return [name for name in files(step) if _is_output(name, step)]


def _is_output(name: Name, step: Step) -> bool:
    role = step.role(name)
    if not name.entries:
        return role != "source" if step.orders("create") else role == "into" and not step.has("question")
    # A file that exists is replaced only on a plain order.
    if not only_creates(step) or name.described or is_material(name, step):
        return False
    if role == "inside":  # "Save the totals in a.md", but not "write a function in a.py" or "a summary of what is in".
        return not step.has("code", "source") and name is files(step)[-1]
    if role is None:  # "Write a small backup script, backup.sh"
        return _is_introduced(name, step) and name is files(step)[0] and _makes_its_object(step)
    return role == "into" or (role == "object" and _makes_its_object(step))


def _is_introduced(name: Name, step: Step) -> bool:
    """As by "called" or "a script" just before it."""
    nouns = step.having("named", "file", "document")
    return any(cue.end <= name.span[0] and not step.request[cue.end : name.span[0]].strip(" ,:(`\"'") for cue in nouns)


def only_creates(step: Step) -> bool:
    """A verb such as "add" may as well change what exists."""
    return step.orders("create") and not step.orders("edit")


def is_material(name: Name, step: Step) -> bool:
    """Where the verb comes last, what it makes stands right before it. Anything earlier is material."""
    if step.verb is None or not step.verb.trails:
        return False
    starts = [word.start for word in step.other_words] + [other.span[0] for other in step.names]
    starts += [noun.start for noun in step.having("document", "kind")]
    return any(name.span[1] < start < step.verb.start for start in starts)


def _makes_its_object(step: Step) -> bool:
    """ "Write a.md" does, and "convert a.md" does not."""
    saves_it = step.orders("keep") and step.verb is not None and step.verb.trails
    return not saves_it and not step.orders("convert")


def _renames(step: Step) -> bool:
    """As in "change the name of a.md"."""
    return step.orders("edit") and step.has("title") and any(step.beside(name.span, "title") for name in files(step))


def handles_whole_files(step: Step) -> bool:
    """ "Delete a.py" does; "delete the import from a.py" does not."""
    if _renames(step) or (step.orders("edit", "create") and step.has("attribute")):
        return True
    is_inside = any(step.role(name) in ("inside", "source") for name in files(step))
    return step.orders("remove", "move") and not is_inside


def seeks_files(step: Step) -> bool:
    """The step is about files that it picks by their properties."""
    if step.named("glob") or any(not cue.means("file") for cue in step.having("files")):
        return True
    if step.has("kind") and _picks_of_a_kind(step):
        return True
    return step.has("file", "folder") and (step.has(*_PICKING) or step.orders("find", "list"))


def _picks_of_a_kind(step: Step) -> bool:
    """Without the word "file", photos or logs are files only where they have a place, a size, or an age to go by."""
    clears_out = step.has("seconds") and step.orders("remove", "move")
    return step.has("workspace", "folder", "bytes", "largest") or bool(folders(step)) or clears_out


def points_back(step: Step) -> bool:
    """By a pronoun, by "that file", by "each", or by naming nothing at all."""
    if step.has("it", "them") or says_that_file(step):
        return True
    if step.verb is None or step.names:
        return False
    is_each = step.has("every") and not step.has("files", "folder")
    return is_each or changes_a_line(step) or not step.other_words


def changes_a_line(step: Step) -> bool:
    """ "Delete the second line" can only be about a text."""
    return step.has("line") and step.orders("edit", "remove") and len(step.other_words) <= 1


def says_that_file(step: Step) -> bool:
    """ "The file" counts too, where nothing else in the step says which."""
    if not step.has("file", "document") or seeks_files(step):
        return False
    for article in step.having("that", "the"):
        if not (noun := step.after(article.end)):
            continue
        if noun.means("file", "document") if article.means("that") else noun.means("file") and not step.other_words:
            return True
    return False


def wants_the_end(step: Step, name: Name) -> bool:
    """As in "the last 20 lines of" and "the end of"."""
    counts_back = any(0 <= line.start - cue.end < 12 for cue in step.having("less") for line in step.having("line"))
    is_near = any(cue is step.verb or step.beside(name.span, "end") for cue in step.having("end"))
    return (step.asks or not step.verb) and (counts_back or is_near)


def is_about_files(step: Step) -> bool:
    return bool(step.named("path", "glob")) or step.has("file", "files", "folder", "workspace", "code")


def meant(name: Name, step: Step) -> list[Entry]:
    """The existing files that a name stands for. None, if it could be any of several."""
    entries = [entry for entry in name.entries if entry.kind != "folder"]
    return entries if len(entries) <= (MAX_ALIKE if step.has("every") else 1) else []


def is_sought(name: Name, step: Step) -> bool:
    """ "Find notes.md" asks where it is."""
    if not step.orders("find") or step.role(name) in ("inside", "source") or step.named("identifier", "quotation"):
        return False
    return seeks_files(step) or not step.other_words


def wants_text(step: Step) -> bool:
    """Whether the step is any the easier for the text of the files that it is about."""
    is_blind = step.orders(*_HAND_IT_ON, "destroy", "schedule", "remember") or step.has("attribute")
    return step.mood != "forbidden" and not is_blind and not handles_whole_files(step)


def needs_the_text(name: Name, step: Step) -> bool:
    """A verb is easily mistaken, so an existing file goes unread only where its clause says little else."""
    is_in_doubt = bool(name.entries) and len(step.other_words) > 2 and not step.orders("schedule")
    is_searched = _is_large(name) and step.orders("find") and step.named("identifier", "quotation")
    if is_searched or is_sought(name, step) or is_no_use_from_the_top(name, step):
        return False
    if _is_wished_for(name, step) or _is_only_run(name, step) or _is_wanted_as_a_file(name, step):
        return False
    if step.orders(*_HAND_IT_ON):
        return _is_consulted(name, step, is_in_doubt)
    return wants_text(step) or (is_in_doubt and step.mood != "forbidden" and step.role(name) != "object")


def _is_wished_for(name: Name, step: Step) -> bool:
    """As in "I need a file report.md" and "call it poll.py"."""
    cue = step.before(name.span[0])
    while cue and not cue.means("anew") and cue.means("file", "document", "kind", "named"):
        cue = step.before(cue.start)
    return cue is not None and cue.means("anew")


def _is_wanted_as_a_file(name: Name, step: Step) -> bool:
    """As in "give me a.csv as an attachment", but not "the totals of a.csv as an attachment"."""
    if step.role(name) not in ("object", None) or (step.verb and not step.orders("show")):
        return False
    form = step.after(name.span[1])
    if not (form and form.means("into")):
        return False
    return any(0 < cue.start - form.end <= len(" an ") for cue in step.having("file", "attachment"))


def _is_only_run(name: Name, step: Step) -> bool:
    """As in a bare "./sync.sh" or "source env.sh", and in "did poll.py run?", which a yes or a no answers."""
    if step.verb or extension(name.text) in DOCUMENTS:
        return False
    *runners, program = step.text.lower().split() or [""]
    is_started = _RUNNERS.issuperset(runners) if runners else program.startswith("./")
    is_typed_as_a_command = is_started and program == name.text.lower()
    speaks_of_a_run = step.has("machine") or bool(
        (verb := step.after(name.span[1])) and verb.means("run") and not step.beside(verb.span, "the")
    )
    is_yes_or_no = step.is_question and not step.having("question") and not _has_an_object(step)
    return is_typed_as_a_command or (speaks_of_a_run and is_yes_or_no and not step.named("identifier", "quotation"))


def _has_an_object(step: Step) -> bool:
    """As "use" has in "does a.py use threads?"."""
    return any((cue := step.before(word.start)) and cue.is_verb for word in step.other_words)


def _is_consulted(name: Name, step: Step, says_more: bool) -> bool:
    """As in "send Ann the total in a.md" and "use a.md to write the letter". What is itself run or sent is not."""
    if step.role(name) in ("inside", "source"):
        return step.orders("send") or (says_more and extension(name.text) in DOCUMENTS)
    return says_more and step.orders("run") and step.role(name) == "object" and extension(name.text) in DOCUMENTS


def works_on_contents(step: Step) -> bool:
    """A listing is enough for "what is in docs?", but not for "summarise docs"."""
    if not wants_text(step) or step.has("count") or step.orders("find", "show"):
        return False
    if only_creates(step):
        return any(step.role(name) == "source" for name in step.names)
    if step.verb:
        return step.has("every") or all(step.role(name) != "object" for name in files(step))
    has_subject = len(step.other_words) > 1 or bool(step.named("identifier"))
    return step.has("question") and has_subject and not step.has("files", "used")


def is_no_use_from_the_top(name: Name, step: Step) -> bool:
    """A briefing would hold only the head of this file, and the question is about something else."""
    if not _is_large(name):
        return False
    return wants_the_end(step, name) or (step.asks and step.has("size")) or seeks_trouble(name, step)


def seeks_trouble(name: Name, step: Step) -> bool:
    return step.has("trouble") and name.entry is not None and extension(name.entry.path) == "log"


def _is_large(name: Name) -> bool:
    return name.entry is not None and name.entry.size > SMALL_FILE_BYTES
