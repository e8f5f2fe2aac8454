"""Takes out of a text who and where the operator is, and puts it back into the model's answer."""

import os
import platform
import pwd
import re
from contextlib import suppress

# These name nobody, and masking them would garble "the root folder".
_GENERIC = {"admin", "app", "debian", "default", "hermes", "home", "localhost", "root", "server", "ubuntu", "user"}
_GENERIC |= {"email", "name", "phone"}  # A stand-in must not be masked again.
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}+@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}\b")
_PHONE = re.compile(r"(?<![\w+])\+\d(?:[ ()-]{0,2}\d){7,14}\b")
_STAND_IN = re.compile(r"\[(?:NAME|EMAIL|PHONE)_\d+\]")


def local_names() -> list[str]:
    """The account's, its owner's and the machine's. Nothing here asks DNS."""
    names = [platform.node(), platform.node().partition(".")[0]]
    names += [os.environ.get(variable, "") for variable in ("USER", "LOGNAME", "SUDO_USER")]
    with suppress(KeyError):  # A container's user may have no entry.
        account = pwd.getpwuid(os.getuid())
        names += [account.pw_name, account.pw_gecos.partition(",")[0]]
    return names


class Pseudonyms:
    def __init__(self, cwd: str, home: str, names: list[str]) -> None:
        folders = {cwd: ".", home: "~"}
        self._folders = [(path, folders[path]) for path in sorted(folders, key=len, reverse=True) if path != "/"]
        telling = sorted({name for name in names if len(name) > 2 and name.lower() not in _GENERIC}, key=len)
        either = "|".join(map(re.escape, reversed(telling))) or "(?!)"
        # Only a letter joins a word: `ada_notes.md` and `ada2024` both name Ada.
        self._names = re.compile(rf"(?<![a-z])(?:{either})(?![a-z])", re.IGNORECASE)
        self._stand_ins: dict[str, str] = {}

    def mask(self, text: str) -> str:
        for folder, short in self._folders:
            text = re.sub(rf"(?<![\w./~-]){re.escape(folder)}(?![\w-]|\.\w)", short, text)
        for kind, pattern in (("EMAIL", _EMAIL), ("PHONE", _PHONE), ("NAME", self._names)):
            text = self._replace(kind, pattern, text)
        return text

    def restore(self, text: str) -> str:
        originals = {stand_in: original for original, stand_in in self._stand_ins.items()}
        return _STAND_IN.sub(lambda found: originals.get(found[0], found[0]), text)

    def _replace(self, kind: str, pattern: re.Pattern[str], text: str) -> str:
        known = self._stand_ins
        return pattern.sub(lambda found: known.setdefault(found[0], f"[{kind}_{len(known) + 1}]"), text)
