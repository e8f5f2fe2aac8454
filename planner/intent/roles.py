"""The part that each named file plays in its clause: read, changed, created or left alone."""

import re

from ..evidence import Entry
from ..language.clause import Clause, Name
from ..language.file_format import Tag
from ..prefetch.workspace import DOCUMENTS, extension

MAX_ALIKE = 3
SMALL_FILE_BYTES = 4_000
_NEVER_WRITE_ONE: tuple[Tag, ...] = ("read", "show", "find", "remove", "move", "send", "run", "schedule", "remember")
_HAND_IT_ON: tuple[Tag, ...] = ("run", "operate", "publish", "send")
_RUNNERS = frozenset({"source", ".", "sudo", "nohup", "nice", "time", "zsh", "perl", "ruby", "php"})
_LAST_LINES = re.compile(r"(?:后|末尾)的? ?\d+ ?行")
_PICKING: tuple[Tag, ...] = (
    "named", "starting", "ending", "containing", "kind", "newest", "oldest", "largest", "smallest", "empty",
    "seconds", "period", "bytes", "every", "listing", "count",
)  # fmt: skip


def is_folder(name: Name, clause: Clause) -> bool:
    if name.entries:
        return all(entry.kind == "folder" for entry in name.entries)
    last = name.text.rpartition("/")[2]
    if last in ("", "~", ".."):
        return True
    if extension(last) or "/" not in name.text:
        return False
    # A path such as /etc/hosts could be either, so the words around it decide.
    is_opened = clause.role(name) == "object" or clause.has("file") or "/." in name.text
    is_called_one = clause.has("files", "folder", "listing") and not clause.has("file")
    return is_called_one or not is_opened or clause.orders("find", "list")


def files(clause: Clause) -> list[Name]:
    return [name for name in clause.named("path") if not is_folder(name, clause) and clause.role(name) != "except"]


def folders(clause: Clause) -> list[Name]:
    return [name for name in clause.named("path") if is_folder(name, clause) and clause.role(name) != "except"]


def inputs(clause: Clause) -> list[Name]:
    """Files that the clause works on as they are."""
    made = outputs(clause)
    return [name for name in files(clause) if name not in made] if clause.mood != "forbidden" else []


def outputs(clause: Clause) -> list[Name]:
    """Files that the clause writes from scratch."""
    if clause.mood != "asked" or clause.orders(*_NEVER_WRITE_ONE) or _renames(clause):
        return []
    return [name for name in files(clause) if _is_output(name, clause)]


def _is_output(name: Name, clause: Clause) -> bool:
    role = clause.role(name)
    if not name.entries:
        return role != "source" if clause.orders("create") else role == "into" and not clause.has("question")
    # A file that exists is replaced only on a plain order.
    if not only_creates(clause) or name.described or is_material(name, clause):
        return False
    if role == "inside":  # "Save the totals in a.md", but not "write a function in a.py" or "a summary of what is in".
        return not clause.has("code", "source") and name is files(clause)[-1]
    if role is None:  # "Write a small backup script, backup.sh"
        return _is_introduced(name, clause) and name is files(clause)[0] and _makes_its_object(clause)
    return role == "into" or (role == "object" and _makes_its_object(clause))


def _is_introduced(name: Name, clause: Clause) -> bool:
    """Whether a name is introduced as new, by "called" or "a script" just before it."""
    nouns = clause.having("named", "file", "document")
    return any(
        cue.end <= name.span[0] and not clause.request[cue.end : name.span[0]].strip(" ,:(`\"'") for cue in nouns
    )


def only_creates(clause: Clause) -> bool:
    """Whether the verb can only create. One such as "add" may as well change what exists."""
    return clause.orders("create") and not clause.orders("edit")


def is_material(name: Name, clause: Clause) -> bool:
    """Whether a file is only material. Where the verb comes last, what it makes stands right before it."""
    if clause.verb is None or not clause.verb.trails:
        return False
    starts = [word.start for word in clause.other_words] + [other.span[0] for other in clause.names]
    starts += [noun.start for noun in clause.having("document", "kind")]
    return any(name.span[1] < start < clause.verb.start for start in starts)


def _makes_its_object(clause: Clause) -> bool:
    """Whether the verb makes its object, as "write a.md" does and "convert a.md" does not."""
    saves_it = clause.orders("keep") and clause.verb is not None and clause.verb.trails
    return not saves_it and not clause.orders("convert")


def _renames(clause: Clause) -> bool:
    """Whether the clause renames a file by a verb of editing, as in "change the name of a.md"."""
    return (
        clause.orders("edit")
        and clause.has("title")
        and any(clause.beside(name.span, "title") for name in files(clause))
    )


def handles_whole_files(clause: Clause) -> bool:
    """Whether it acts on files as a whole, as "delete a.py" does and "delete the import from a.py" does not."""
    if _renames(clause) or (clause.orders("edit", "create") and clause.has("attribute")):
        return True
    is_inside = any(clause.role(name) in ("inside", "source") for name in files(clause))
    return clause.orders("remove", "move") and not is_inside


def seeks_files(clause: Clause) -> bool:
    """Whether the clause is about files that it picks by their properties."""
    if clause.named("glob") or any(not cue.means("file") for cue in clause.having("files")):
        return True
    if clause.has("kind") and _picks_of_a_kind(clause):
        return True
    return clause.has("file", "folder") and (clause.has(*_PICKING) or clause.orders("find", "list"))


def _picks_of_a_kind(clause: Clause) -> bool:
    """Whether "photos" or "logs" means files. It does where they have a place, a size or an age to go by."""
    clears_out = clause.has("seconds") and clause.orders("remove", "move")
    return clause.has("workspace", "folder", "bytes", "largest") or bool(folders(clause)) or clears_out


def points_back(clause: Clause) -> bool:
    """Whether the clause refers to something earlier: by a pronoun, "that file" or "each", or by naming nothing."""
    if clause.has("it", "them") or says_that_file(clause):
        return True
    if clause.verb is None or clause.names:
        return False
    is_each = clause.has("every") and not clause.has("files", "folder")
    return is_each or changes_a_line(clause) or not clause.other_words


def changes_a_line(clause: Clause) -> bool:
    """Whether it edits a line, as "delete the second line" does, which can only be about a text."""
    return clause.has("line") and clause.orders("edit", "remove") and len(clause.other_words) <= 1


def says_that_file(clause: Clause) -> bool:
    """Whether it says "that file", or "the file" with nothing else to tell which."""
    if not clause.has("file", "document") or seeks_files(clause):
        return False
    for article in clause.having("that", "the"):
        if not (noun := clause.after(article.end)):
            continue
        if noun.means("file", "document") if article.means("that") else noun.means("file") and not clause.other_words:
            return True
    return False


def wants_the_end(clause: Clause, name: Name) -> bool:
    """Whether it asks for a file's end, as in "the last 20 lines of" and "the end of"."""
    counts_back = any(0 <= line.start - cue.end < 12 for cue in clause.having("less") for line in clause.having("line"))
    is_near = any(cue is clause.verb or clause.beside(name.span, "end") for cue in clause.having("end"))
    return (clause.asks or not clause.verb) and (counts_back or is_near or bool(_LAST_LINES.search(clause.text)))


def is_about_files(clause: Clause) -> bool:
    return bool(clause.named("path", "glob")) or clause.has("file", "files", "folder", "workspace", "code")


def meant(name: Name, clause: Clause) -> list[Entry]:
    """The existing files that a name stands for. None, if it could be any of several."""
    entries = [entry for entry in name.entries if entry.kind != "folder"]
    return entries if len(entries) <= (MAX_ALIKE if clause.has("every") else 1) else []


def is_sought(name: Name, clause: Clause) -> bool:
    """Whether the clause asks where a file is, as "find notes.md" does."""
    if (
        not clause.orders("find")
        or clause.role(name) in ("inside", "source")
        or clause.named("identifier", "quotation")
    ):
        return False
    return seeks_files(clause) or not clause.other_words


def wants_text(clause: Clause) -> bool:
    """Whether the text of its files would help with what the clause asks."""
    is_blind = clause.orders(*_HAND_IT_ON, "destroy", "schedule", "remember") or clause.has("attribute")
    return clause.mood != "forbidden" and not is_blind and not handles_whole_files(clause)


def needs_the_text(name: Name, clause: Clause) -> bool:
    """Whether to read a named file. A verb is easily mistaken, so in a wordy clause the file is read anyway."""
    is_in_doubt = bool(name.entries) and len(clause.other_words) > 2 and not clause.orders("schedule")
    is_searched = _is_large(name) and clause.orders("find") and clause.named("identifier", "quotation")
    if is_searched or is_sought(name, clause) or is_no_use_from_the_top(name, clause):
        return False
    if _is_wished_for(name, clause) or _is_only_run(name, clause) or _is_wanted_as_a_file(name, clause):
        return False
    if clause.orders(*_HAND_IT_ON):
        return _is_consulted(name, clause, is_in_doubt)
    return wants_text(clause) or (is_in_doubt and clause.mood != "forbidden" and clause.role(name) != "object")


def _is_wished_for(name: Name, clause: Clause) -> bool:
    """Whether the file is yet to be made, as in "I need a file report.md" and "call it poll.py"."""
    cue = clause.before(name.span[0])
    while cue and not cue.means("anew") and cue.means("file", "document", "kind", "named"):
        cue = clause.before(cue.start)
    return cue is not None and cue.means("anew")


def _is_wanted_as_a_file(name: Name, clause: Clause) -> bool:
    """Whether the file itself is wanted, as in "give me a.csv as an attachment", and not its text."""
    if clause.role(name) not in ("object", None) or (clause.verb and not clause.orders("show")):
        return False
    form = clause.after(name.span[1])
    if not (form and form.means("into")):
        return False
    return any(0 < cue.start - form.end <= len(" an ") for cue in clause.having("file", "attachment"))


def _is_only_run(name: Name, clause: Clause) -> bool:
    """Whether a script is only to be run, as in a bare "./sync.sh", or asked about as in "did poll.py run?"."""
    if clause.verb or extension(name.text) in DOCUMENTS:
        return False
    *runners, program = clause.text.lower().split() or [""]
    is_started = _RUNNERS.issuperset(runners) if runners else program.startswith("./")
    is_typed_as_a_command = is_started and program == name.text.lower()
    speaks_of_a_run = clause.has("machine") or bool(
        (verb := clause.after(name.span[1])) and verb.means("run") and not clause.beside(verb.span, "the")
    )
    is_yes_or_no = clause.is_question and not clause.having("question") and not _has_an_object(clause)
    return is_typed_as_a_command or (speaks_of_a_run and is_yes_or_no and not clause.named("identifier", "quotation"))


def _has_an_object(clause: Clause) -> bool:
    """Whether a verb in the clause has an object, as "use" has in "does a.py use threads?"."""
    return any((cue := clause.before(word.start)) and cue.is_verb for word in clause.other_words)


def _is_consulted(name: Name, clause: Clause, says_more: bool) -> bool:
    """Whether a file is a source, as in "send Ann the total in a.md", and not itself run or sent."""
    if clause.role(name) in ("inside", "source"):
        return clause.orders("send") or (says_more and extension(name.text) in DOCUMENTS)
    return says_more and clause.orders("run") and clause.role(name) == "object" and extension(name.text) in DOCUMENTS


def works_on_contents(clause: Clause) -> bool:
    """Whether it needs the files' text, as "summarise docs" does, and not only their names."""
    if not wants_text(clause) or clause.has("count") or clause.orders("find", "show"):
        return False
    if only_creates(clause):
        return any(clause.role(name) == "source" for name in clause.names)
    if clause.verb:
        return clause.has("every") or all(clause.role(name) != "object" for name in files(clause))
    has_subject = len(clause.other_words) > 1 or bool(clause.named("identifier"))
    return clause.has("question") and has_subject and not clause.has("files", "used")


def is_no_use_from_the_top(name: Name, clause: Clause) -> bool:
    """Whether a file is so large that only its head would be briefed, while the question is about the rest."""
    if not _is_large(name):
        return False
    return wants_the_end(clause, name) or (clause.asks and clause.has("size")) or seeks_trouble(name, clause)


def seeks_trouble(name: Name, clause: Clause) -> bool:
    return clause.has("trouble") and name.entry is not None and extension(name.entry.path) == "log"


def _is_large(name: Name) -> bool:
    return name.entry is not None and name.entry.size > SMALL_FILE_BYTES
