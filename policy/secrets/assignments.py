"""Finds values that are assigned to a secret's name, and leaves alone the code that merely handles secrets."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]++)(?:
          (?P<listed>["'],[ \t]*+(?=["']))                    # define('NAME', 'value')
        | (?P<tagged>>(?=[^<\n]{1,200}+</))                   # <name>value</name>
        | ["']?\n[ \t]*+value:[ \t]*+                         # Kubernetes
        | [\\"'`*\]]{0,3}+(?::[ \t]*+(?:str|string|String|bytes)(?=[ \t]*+=))?
          [ \t]*+(?::=|=>|=(?!=)|[:：])\*{0,2}+[ \t]*+
        | (?P<spaced>[ ](?![-<\[{])))                         # --name value, ENV NAME value
    """,
    re.VERBOSE,
)
_QUOTED = (
    re.compile(r'"""(?P<value>.*?)(?:"""|\Z)', re.DOTALL),
    re.compile(r'"(?P<value>(?:[^"\\\n]|\\.)*+)'),
    re.compile(r'\\"(?P<value>[^"\\\n]*+)'),
    re.compile(r"'(?P<value>[^'\n]*+)"),
    re.compile(r"`(?P<value>[^`\n]*+)"),
    re.compile(r"(?P<value>[|>][+-]?(?:\n[ \t]++[^\n]*+)++)"),
)
_TAG_TEXT = re.compile(r"(?P<value>[^<]*+)")
_REST_OF_LINE = re.compile(r"(?P<value>[^\n]*+)")
_WORD = re.compile(r"(?P<value>(?:[^\s,;)]|[,;)](?=[^\s,;:)]))*+)")
# A variable, a version, a bracket that opens a block, or the word for no value.
_PLACEHOLDER = re.compile(r"\$\{?[A-Z_]+\}?|\$?\{\{[\w .]*\}\}|[\^~]?\d+\.\d+\.\d+|[{\[(\s]*|None|True|False|null")
_CODE = re.compile(
    r"""(?: (?:str|string|String|bytes|int|bool|Any|SecretStr)(?=[ \t]*+(?:[,;)|=\n]|\Z))
          | (?:None|True|False|null)[,;)] | lambda[ :] | (?:self|this|cls)\.\w
          | (?:await[ ])?[A-Za-z_][\w.]{0,80}+(?:\(|\[)(?:["'][A-Z_]{1,80}+["'])?[^\n"'`]{0,200}[)\]](?![^\s,;:])
        )""",
    re.VERBOSE,
)
_LOOKS_RANDOM = re.compile(r"(?=\S{0,40}?\d)(?=\S{0,40}?[A-Za-z])[\w+/=!@#$%-]{7}")
_NAME_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_ENDINGS = (
    *("secret", "token", "password", "passwd", "passphrase", "credential"),
    *("비밀번호", "암호", "密码", "密碼", "パスワード", "пароль"),
)
_SHORT_WORDS = ("key", "pass", "pwd")
_SECRET_WORDS = (*_ENDINGS, *_SHORT_WORDS)
_ANY_SECRET_WORD = re.compile("|".join(_SECRET_WORDS), re.IGNORECASE)
# `sort_key` and `primary_key` seldom name a secret; any other qualifier might.
_PLAIN_KEYS = {"sort", "primary", "foreign", "cache", "partition", "group", "row", "lookup", "unique", "index"}
_KEY_KINDS = ("apikey", "secretkey", "accesskey", "privatekey", "masterkey", "licensekey", "authkey")

Certainty = Literal["sure", "vague", "plain"]


class Assignment(NamedTuple):
    name: str
    value: str
    start: int
    """Of the value, inside its quotes."""
    is_quoted: bool


def secret_assignments(text: str) -> Iterator[Assignment]:
    lowered = text.lower()  # On a long text, this is many times quicker than the pattern.
    position = 0 if any(word in lowered for word in _SECRET_WORDS) else len(text)
    while found := _ASSIGNMENT.search(text, position):
        position = found.end()
        if _ANY_SECRET_WORD.search(found["name"]) and (value := _secret_value(found, text)):
            position = value.end()
            yield Assignment(found["name"], value["value"], value.start("value"), value.re in _QUOTED)


def _secret_value(found: re.Match[str], text: str) -> re.Match[str] | None:
    name, start = found["name"], found.end()
    lead = text[max(found.start() - 80, 0) : found.start()].rpartition("\n")[2]
    if found["listed"] and not (name.isupper() and lead.rstrip("\"'").endswith("(")):
        return None
    if found["spaced"] and not (name.startswith("--") or lead.endswith("ENV ")):
        return None
    sureness = certainty(name)
    if not sureness or _CODE.match(text, start):
        return None
    head = text[start : start + 60].lstrip("\\\"'`")
    is_variable = sureness == "vague" and name.isupper() and "=" in found[0] and not head[:1].isdigit()
    if not (sureness == "sure" or is_variable or _LOOKS_RANDOM.match(head)):
        return None
    # On a line of its own, an unquoted value may hold spaces.
    opens_line = lead.strip(" \t-*\"'") in ("", "export") and not found["spaced"]
    bare = _TAG_TEXT if found["tagged"] else _REST_OF_LINE if opens_line else _WORD
    value = next(match for pattern in (*_QUOTED, bare) if (match := pattern.match(text, start)))
    passes_itself_on = value.re is bare and value["value"].rstrip(",;) ") == name.rpartition(".")[2].lstrip("_")
    return None if passes_itself_on or _PLACEHOLDER.fullmatch(value["value"]) else value


def name_parts(name: str) -> list[str]:
    return [part.lower() for part in _NAME_PARTS.findall(name)]


def certainty(name: str) -> Certainty | None:
    """How surely a name is a secret's. `api_key` is sure; for `token_limit` or `key`, the value must tell."""
    parts = name_parts(name.rpartition(".")[2] if "self." in name else name)
    *qualifiers, last = parts or [""]
    if name == "KEY" or last.endswith((*_ENDINGS, *_KEY_KINDS)):
        return "sure"
    if qualifiers and last in _SHORT_WORDS:
        return "plain" if qualifiers[-1] in _PLAIN_KEYS else "sure"
    forms = [*parts, *(part.removesuffix("s") for part in parts)]
    return "vague" if any(form.endswith(_ENDINGS) or form in _SHORT_WORDS for form in forms) else None
