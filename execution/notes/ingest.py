"""Adds notes to the vault's inbox, by command or through its API. Nothing on the read side may import this."""

import fcntl
import os
import socket
import threading
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypedDict

from ...planner.errors import PlannerError, RequestError
from ..files.text import read_text
from ..receipts.entry import ReceiptEntry
from ..receipts.store import ReceiptStore
from ..sandbox.protocol import Skip
from ..storage.home import data_folder
from .api.serving import Answer, Api, Rejected, text_field
from .index.reading import opened
from .index.runs import OnEvent, index_now
from .index.schema import digest_of
from .text.paths import folded, without_suffix
from .vault import MAX_NOTE_BYTES, Vault, can_be_shown

MAX_NAME_BYTES = 200
_DRAFT = ".hermes-planner.draft"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
MAX_REQUEST_BYTES = 4 << 20
# Each request starts indexers, which would only wait for one another.
_one_at_a_time = threading.Lock()


class Ingested(TypedDict):
    path: str
    added: bool
    """False where the vault had this note already."""
    receipt: str


@dataclass(frozen=True)
class Inbox:
    home: Path
    vault: Vault
    folder: str

    def catch_up(self, on_event: OnEvent | None = None, only: Sequence[str] = ()) -> bool:
        """Indexes the vault, and tells whether that worked. A failure risks a second copy of a note, and loses none.

        Call it before adding, since only the index knows what is outside the inbox, and then for `only` the new notes.
        """
        with suppress(PlannerError, OSError):
            return bool(index_now(self.vault, on_event, only))
        return False

    def add(self, name: str, text: str, actor: str, allowed_by: str) -> Ingested:
        """Adds a note unless the vault has it. Raises `RequestError` for a bad one, before anything has happened."""
        title, text = _title(name), _checked(text)
        opening = ReceiptEntry.opening(
            actor=actor,
            capability="ingest_note",
            asked=f"add {name} to {self.folder}",
            evidence=[{"source": "note", "bytes": len(text.encode())}],
            decision="act",
            reason=allowed_by,
        )
        with ReceiptStore(data_folder(self.home)).around(opening) as closing, self._locked() as inbox:
            twin = self._twin(inbox, text)
            path = twin or f"{self.folder}/{_write_new(inbox, title, text)}"
            closing.update(outcome="duplicate" if twin else "added", path=path)
        return Ingested(path=path, added=not twin, receipt=opening.receipt)

    @contextmanager
    def _locked(self) -> Iterator[int]:
        """The inbox, reached through no link, and locked against another sender of the same note."""
        try:
            with ExitStack() as held:
                folder = os.open(self.vault.root, _FOLDER)
                held.callback(os.close, folder)
                for name in self.folder.split("/"):
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                    folder = os.open(name, _FOLDER, dir_fd=folder)
                    held.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)  # The folder itself, so that no lock file is left in the vault.
                yield folder
        except OSError as error:
            problem = f"cannot write to {self.vault.root}/{self.folder}: {error.strerror}"
            raise PlannerError(f"{problem}; the inbox must be a writable folder, not a link") from error

    def _twin(self, inbox: int, text: str) -> str | None:
        """A note with this text: in the inbox, or wherever the operator has filed it since."""
        paths, size = [], len(text.encode())
        for name in sorted(os.listdir(inbox)):
            with suppress(FileNotFoundError):
                if not name.startswith(".") and os.lstat(name, dir_fd=inbox).st_size == size:
                    paths.append(f"{self.folder}/{name}")
        with suppress(Skip), opened(self.vault, lambda: False) as known:
            paths += known.with_digest(digest_of(text))
        for path in paths:
            with suppress(Skip):
                if _comparable(read_text(f"{self.vault.root}/{path}", MAX_NOTE_BYTES).content) == _comparable(text):
                    return path
        return None


def _comparable(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _title(name: str) -> str:
    title = unicodedata.normalize("NFC", without_suffix(name)).strip()
    if not title or title.startswith(".") or "/" in title or "\\" in title or not can_be_shown(title):
        raise RequestError("a note's name must be a plain file name, with no folder and no leading dot")
    if len(title.encode()) > MAX_NAME_BYTES:
        raise RequestError(f"a note's name may have at most {MAX_NAME_BYTES} bytes; shorten it")
    return title


def _checked(text: str) -> str:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\n") + "\n"
    if not text.strip():
        raise RequestError("the note is empty; send some text")
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise RequestError("the note is not text; send Markdown or plain text as UTF-8")
    if len(text.encode()) > MAX_NOTE_BYTES:
        raise RequestError(f"a note may have at most {MAX_NOTE_BYTES >> 20} MiB; split it")
    return text


def _write_new(inbox: int, title: str, text: str) -> str:
    """Writes a note whole under a free name, and returns that. Unlike a rename, a link never replaces a file."""
    with suppress(FileNotFoundError):
        os.unlink(_DRAFT, dir_fd=inbox)  # Left by a sender that was killed.
    descriptor = os.open(_DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=inbox)
    try:
        with open(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(descriptor)
        names = (f"{title}.md" if number == 1 else f"{title} {number}.md" for number in count(1))
        taken = set(map(folded, os.listdir(inbox)))
        name = next(name for name in names if folded(name) not in taken and _linked(inbox, name))
    finally:
        os.unlink(_DRAFT, dir_fd=inbox)
    os.fsync(inbox)
    return name


def _linked(inbox: int, name: str) -> bool:
    try:
        os.link(_DRAFT, name, src_dir_fd=inbox, dst_dir_fd=inbox)
    except FileExistsError:
        return False
    return True


def serve(listener: socket.socket, token: str, inbox: Inbox) -> None:
    """The ingestion API. It can add a note, and it gives none back."""
    Api(listener, token, {"/v1/notes": partial(_add, inbox)}, MAX_REQUEST_BYTES).serve_forever(poll_interval=3600)


def _add(inbox: Inbox, request: Mapping[str, object]) -> Answer:
    name, text = text_field(request, "name"), text_field(request, "text")
    with _one_at_a_time:
        inbox.catch_up()
        try:
            result = inbox.add(name, text, "ingestion API", "the sender holds the ingestion token")
        except PlannerError as error:
            raise Rejected(400 if isinstance(error, RequestError) else 503, str(error)) from error
        is_indexed = inbox.vault.allows(result["path"]) and inbox.catch_up(only=[result["path"]])
        return 201 if result["added"] else 200, {**result, "indexed": is_indexed}
