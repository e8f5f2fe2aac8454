"""Finds secrets in text. Every pattern runs in linear time.

What is recorded is masked, generously. What is briefed is never masked, because a model would edit from the altered
text: it is given as it is, or left out.
"""

import math
import re
from functools import lru_cache
from typing import Any

from .assignments import Assignment, name_parts, secret_assignments
from .labels import label_certainties
from .placeholders import is_a_secrets_name, is_placeholder

MASK = "[REDACTED]"
_SHORT_CHARS = 100

# A key whose end was cut off is masked to the end of the text.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----.*?"
    r"(?:-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----|\Z)",
    re.DOTALL,
)
_TOKEN = re.compile(
    r"""(?:(?<![A-Za-z0-9_-])|(?<=\\[nt]))(?:
        eyJ[\w-]{5,}+\.[\w-]{5,}+\.[\w-]*+                      # JWT
      | (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}+                   # AWS
      | AIza[\w-]{30,}+ | ya29\.[\w.-]{20,}+ | GOCSPX-[\w-]{20,}+  # Google
      | gh[pousr]_[A-Za-z0-9]{20,}+ | github_pat_\w{20,}+       # GitHub
      | glpat-[\w-]{20,}+                                       # GitLab
      | xox[a-z]-[\w-]{10,}+ | xapp-[\w-]{10,}+                 # Slack
      | hooks\.slack\.com/services/[\w/]{20,}+ | discord(?:app)?\.com/api/webhooks/\d++/[\w-]{20,}+
      | sk-[\w-]{20,}+ | [sr]k_(?:live|test)_\w{16,}+           # model providers, Stripe
      | (?:bot)?\d{8,10}:AA[\w-]{30,}+                          # Telegram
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
# In each, the first group leads up to the password, which is the second.
_PASSWORDS_BY_PLACE = (
    re.compile(r"(://[^\s:/@]{0,100}+:)([^\s/@]{1,200}+)(?=@)"),
    # As Python logs a command that failed.
    re.compile(
        r"""(\b(?:mysql|mariadb)[\w-]{0,10}+["'],(?:[ ]?["'][^"'\n]{0,80}+["'],){0,12}?[ ]?["']-p)([^\s"']++)"""
    ),
    re.compile(
        r"""(\bcookie["']?:[ ]?["']?(?:[\w.-]{1,40}+=[^\s;]{0,200}+;[ ]){0,8}?[\w.-]{1,40}+=)([\w.%+/=-]{16,}+)""", re.I
    ),
    re.compile(
        r"""\b((?: (?:mysql|mariadb)(?:(?!\ mysql|\ mariadb)[^\n|;&]|(?<=\\)\n){0,200}?[ ]-p
                 | (?:sshpass|mongo(?:sh|dump|restore)|(?:docker|podman)[ ]login)\b[^\n|;&]{0,200}?(?<=[ ])-p[ ]?
                 | redis-cli\b[^\n|;&]{0,200}?[ ]-a[ ]
                 | curl\b(?:(?!\ curl\ )[^\n|;&]|(?<=\\)\n){0,400}?\s
                   (?:-[A-Za-z]{0,6}?[uU][ ]?|--(?:proxy-)?user[ =])[^\s:]{0,100}+:
               )["']?)([^\s"'`]{1,200}+)""",
        re.VERBOSE,
    ),
)

# A program may name a key's first line. Only its body makes it a key.
_KEY_BODY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(?:\s++[\w+/=]{8}|.{0,200}?[A-Za-z0-9+/]{40})", re.DOTALL)
_SOURCE_CODE = re.compile(
    r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|swift|dart|cs|[ch](?:pp)?|cc|rb|php|lua|exs?)$"
)
_PASSWORD_NAME = re.compile(r"pass|pwd|secret|credential|[^\x00-\x7f]", re.IGNORECASE)
_CREDENTIAL_NAME = re.compile(r"(?:token|(?:api|secret|access|private)[_-]?key)$", re.IGNORECASE)
_RANDOM = re.compile(r"(?<![\w+/=-])(?=[\w+/=!@#$%^&*-]{0,80}?(?:[A-Za-z]\d|\d[A-Za-z]))[\w+/=!@#$%^&*-]{8,}+", re.A)
_DIGITS_THROUGHOUT = re.compile(r"\d[A-Za-z]++\d++[A-Za-z]++\d|\d{6}")
_LONG_RANDOM = re.compile(r"(?<![\w+/-])(?=[\w+-]{0,80}?[a-z]\d)(?=[\w+-]{0,80}?[A-Z]\d)[A-Za-z0-9+]{24}", re.A)
# After these, any word may be the secret.
_TELLS_A_SECRET = re.compile(
    r"""pass(?:words?|wd|phrases?)(?![a-z])
        | (?<![a-z])(?: pass[ -]?(?:word|phrase|code|key)s? | pwd? | psk | (?-i:PINs?|PUK|CV[VC]2?) | credentials
          | (?:^|(?<=[|,;\t]))[ "*]{0,4}(?:pass|pin|secret|token)[ "*]{0,4}(?=[|,;\t:]|$) | pin[ ](?:is|for|number)
          | (?:pin|door|gate|alarm|safe|lock|access|entry|security|recovery|backup|2fa|otp)[ _-]?(?:codes?|combination)
          | (?:api|secret|private|access|licen[cs]e|recovery|wi-?fi|wpa2?)[ _-]?key
          | (?:seed|recovery)[ ](?:phrase|words) | (?:pass|combination)[ ]is
          | contraseña | passwort | kennwort | mot[ ]de[ ]passe | senha
        )(?![a-z]) | 비밀[ ]?번호 | 비번 | 암호(?!화) | 패스워드
        | 密[码碼钥] | 口令 | パスワード | 暗証番号 | парол | пин-?код""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
# After these, only a word that looks random.
_HINTS_AT_A_SECRET = re.compile(r"(?<![a-z])(?:secrets?|tokens?|keys?|login|auth|토큰|令牌|токен|ключ)(?![a-z])", re.I)
# Comments, docstrings, and lines of plain words, which is how a part of a docstring looks.
_PROSE_IN_CODE = re.compile(
    r"""(?<!\S)(?:\#|//|/\*|\*|--)(?P<comment>[^\n]*+)
      | (?P<quotes>"{3}|'{3})(?P<docstring>.*?)(?:(?P=quotes)|\Z)
      | ^(?P<words>(?:[ \t]*+[^\s=(){}\[\];"'\#]++){4,}+)(?<![:,])$""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_NEAR_CHARS = 120


def holds_private_key(text: str) -> bool:
    """Whether a text holds a private key. Ask it of a whole file, since a key's middle cannot be recognised alone."""
    return "PRIVATE KEY" in text and _KEY_BODY.search(text) is not None


def holds_secret(text: str, path: str = "") -> bool:
    """Whether a secret is written in a text that the user asked for. Code that handles secrets holds none."""
    is_code = _SOURCE_CODE.search(path) is not None
    return (
        holds_private_key(text)
        or any(not is_placeholder(token) and _RANDOM.search(token) for token in _TOKEN.findall(text))
        or any(_RANDOM.search(found[0]) for found in _CREDENTIAL_HEADER.finditer(text))
        or any(not is_placeholder(found[2]) for pattern in _PASSWORDS_BY_PLACE for found in pattern.finditer(text))
        or any(_is_literal(assignment, is_code) for assignment in secret_assignments(text))
    )


def may_hold_secret(text: str, path: str = "") -> bool:
    """Whether a text that nobody asked for could be telling a secret, also in prose, a table or a column."""
    if holds_secret(text, path) or _LONG_RANDOM.search(text):
        return True
    if _SOURCE_CODE.search(path):
        text = "\n".join(part[part.lastgroup or 0] for part in _PROSE_IN_CODE.finditer(text))
    elif redact(text) != text:
        return True
    labels = label_certainties(text)
    if "sure" in labels or _TELLS_A_SECRET.search(text) or ("vague" in labels and _RANDOM.search(text)):
        return True
    return any(_RANDOM.search(text, hint.end(), hint.end() + _NEAR_CHARS) for hint in _HINTS_AT_A_SECRET.finditer(text))


def may_be_a_secrets_value(sentence: str, named_by: str) -> bool:
    """Whether a sentence could hold the secret that its neighbour speaks of, and does not give."""
    is_left_open = bool(_TELLS_A_SECRET.search(named_by)) and not _RANDOM.search(named_by)
    return is_left_open or bool(_RANDOM.search(sentence) or re.search(r"\d{4}", sentence))


def _is_literal(assignment: Assignment, is_code: bool) -> bool:
    value = assignment.value.strip()[:_NEAR_CHARS]
    if is_placeholder(value) or (is_code and is_a_secrets_name(value)):
        return False
    is_password = _PASSWORD_NAME.search((name_parts(assignment.name) or [""])[-1]) is not None
    if not is_code:
        is_named_surely = is_password or _CREDENTIAL_NAME.search(assignment.name)
        return bool(is_named_surely or _RANDOM.search(value) or re.fullmatch(r"[A-Za-z0-9]{12,}", value))
    if is_password and assignment.is_quoted:
        return " " not in value or _RANDOM.search(value) is not None
    # Unquoted, it is as a rule an expression; and a `key` or a `token` is as often a dictionary's or a parser's.
    return bool(
        _RANDOM.fullmatch(value.replace(".", "").replace(":", ""))
        and (_DIGITS_THROUGHOUT.search(value) or (assignment.is_quoted and not (value.islower() or value.isupper())))
    )


def mask_private_keys(text: str) -> str:
    """Masks private keys. Call it before cutting a text, since a key's middle cannot be recognised alone."""
    return _PRIVATE_KEY.sub(lambda key: _masked(key[0]), text)


def redact(text: str) -> str:
    return _redact_short(text) if len(text) <= _SHORT_CHARS else _redact(text)


def _redact(text: str) -> str:
    text = _TOKEN.sub(MASK, mask_private_keys(text))
    text = _CREDENTIAL_HEADER.sub(rf"\1{MASK}", text)
    for pattern in _PASSWORDS_BY_PLACE:
        text = pattern.sub(rf"\1{MASK}", text)
    return _mask_assignments(text)


# A receipt holds dozens of short strings, and most are the same as in the last one.
_redact_short = lru_cache(maxsize=512)(_redact)


def redacted_head(text: str, limit: int) -> str:
    """The redacted start of a text. Twice the length is redacted, so that the cut leaves no part of a secret."""
    return redact(text[: 2 * limit])[:limit]


def redact_values(value: Any) -> Any:
    """Redact every string in a JSON value."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {key: redact_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_values(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # JSON has no such number, and one would break every query of the store.
    return value


def _masked(secret: str) -> str:
    return MASK + "\n" * secret.count("\n")


def _mask_assignments(text: str) -> str:
    kept, done = [], 0
    for _, value, start, _ in secret_assignments(text):
        kept += [text[done:start], _masked(value)]
        done = start + len(value)
    return "".join([*kept, text[done:]])
