"""Masks secrets in briefings and receipts. Every pattern runs in linear time and keeps line numbers."""

import re
from typing import Any

MASK = "[REDACTED]"

# A key whose end was cut off is masked to the end of the text.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----.*?"
    r"(?:-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----|\Z)",
    re.DOTALL,
)
_TOKEN = re.compile(
    r"""(?<![A-Za-z0-9_-])(?:
        eyJ[\w-]{5,}+\.[\w-]{5,}+\.[\w-]*+                      # JWT
      | (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}+                   # AWS
      | AIza[\w-]{30,}+ | ya29\.[\w.-]{20,}+ | GOCSPX-[\w-]{20,}+  # Google
      | gh[pousr]_[A-Za-z0-9]{20,}+ | github_pat_\w{20,}+       # GitHub
      | glpat-[\w-]{20,}+                                       # GitLab
      | xox[a-z]-[\w-]{10,}+ | xapp-[\w-]{10,}+                 # Slack
      | hooks\.slack\.com/services/[\w/]{20,}+
      | sk-[\w-]{20,}+ | [sr]k_(?:live|test)_\w{16,}+           # model providers, Stripe
      | \d{8,10}:AA[\w-]{30,}+                                  # Telegram
    )""",
    re.VERBOSE | re.ASCII,
)
# After "bearer", an ordinary word ("the bearer certificate") is left alone.
_CREDENTIAL_HEADER = re.compile(
    r"""(\bbearer[ \t]++(?=[a-z]{16}|[a-z]*+[\w.~+/-]{2})
        |\bauthorization["']?:[ \t]*+["']?(?:basic|bearer|token)[ \t]++)
        [\w.~+/=-]{6,}+""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,100}+:)[^\s/@]{1,200}+(?=@)")
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]++)["'`*\]]{0,3}+
        (?::[ \t]*+(?:str|string|String|bytes)(?=[ \t]*+=))?
        [ \t]*+(?P<sign>:=|=>|=(?!=)|[:：])\*{0,2}+[ \t]*+""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""\"\"\".*?(?:\"\"\"|\Z)|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|`[^`\n]*+`?""", re.DOTALL)
_WORD = re.compile(r"\S*+")
_REST_OF_LINE = re.compile(r"[^\n]*+")
_INDENTED_BLOCK = re.compile(r"[|>][+-]?(?:\n[ \t]++[^\n]*+)++")
_LOOKS_RANDOM = re.compile(r"""["']?(?=[^\s"']{0,40}?\d)(?=[^\s"']{0,40}?[A-Za-z])[\w+/=-]{8}""")
# `token = fetch(user)` holds no secret, and masking it would garble the code.
_CODE = re.compile(
    r"""(?:None|True|False|null|[A-Za-z_][\w.]{0,80}+[(\[][^\n"'`]{0,200}[)\]]);?[ \t]*$""", re.MULTILINE
)
_VAGUE_NAMES = {"key", "pass", "pwd"}
_NAME_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_SECRET_ENDINGS = ("secret", "token", "password", "passwd", "passphrase", "apikey", "secretkey", "accesskey")
_SECRET_WORDS = {"pwd", "pass", "credential", "비밀번호", "암호", "密码", "пароль"}
# `sort_key` and `primary_key` name no secret; any other qualifier might.
_PLAIN_KEYS = {"sort", "primary", "foreign", "cache", "partition", "group", "row", "lookup", "unique", "index"}


def mask_private_keys(text: str) -> str:
    """Call this before cutting a text: the middle of a key cannot be recognised alone."""
    return _PRIVATE_KEY.sub(lambda key: _masked(key[0]), text)


def redact(text: str) -> str:
    text = _TOKEN.sub(MASK, mask_private_keys(text))
    text = _CREDENTIAL_HEADER.sub(rf"\1{MASK}", text)
    text = _URL_PASSWORD.sub(rf"\1{MASK}", text)
    return _mask_assignments(text)


def redact_values(value: Any) -> Any:
    """Redact every string in a JSON value."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {key: redact_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_values(item) for item in value]
    return value


def _masked(secret: str) -> str:
    return MASK + "\n" * secret.count("\n")


def _names_a_secret(name: str, opens_line: bool) -> bool:
    parts = [part.lower() for part in _NAME_PARTS.findall(name)]
    if parts == ["key"]:
        # Inside a line, `key=len` is an argument.
        return name == "KEY" or opens_line
    if "key" in parts[1:] or "KEY" in name.split("_"):
        return parts[parts.index("key") - 1] not in _PLAIN_KEYS
    if parts in (["pass"], ["pwd"]):
        return name.islower() and opens_line
    return any(part.endswith(_SECRET_ENDINGS) for part in parts) or (bool(parts) and parts[-1] in _SECRET_WORDS)


def _mask_assignments(text: str) -> str:
    kept, done = [], 0
    for found in _ASSIGNMENT.finditer(text):
        if found.start() < done:
            continue
        lead = text[max(found.start() - 80, 0) : found.start()].rpartition("\n")[2]
        opens_line = lead.strip(" \t-*\"'") in ("", "export")
        start = found.end()
        is_secret = _names_a_secret(found["name"], opens_line) or (
            found["name"].lower() in _VAGUE_NAMES and _LOOKS_RANDOM.match(text, start)
        )
        if not is_secret or (found[0].endswith(" = ") and _CODE.match(text, start)):
            continue
        # On a line of its own, an unquoted value may hold spaces.
        bare = _REST_OF_LINE if opens_line else _WORD
        value = _QUOTED.match(text, start) or _INDENTED_BLOCK.match(text, start) or bare.match(text, start)
        if value and value[0].strip("\"'`{[( \r"):
            quote = value[0][0] if value[0][0] in "\"'`" else ""
            kept += [text[done:start], quote, _masked(value[0]), quote]
            done = value.end()
    return "".join([*kept, text[done:]])
