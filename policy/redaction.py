"""Masks secrets in briefings and receipts. Every pattern runs in linear time and keeps line numbers."""

import math
import re
from functools import lru_cache
from typing import Any

from .assignments import secret_values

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


def mask_private_keys(text: str) -> str:
    """Call this before cutting a text: the middle of a key cannot be recognised alone."""
    return _PRIVATE_KEY.sub(lambda key: _masked(key[0]), text)


def redact(text: str) -> str:
    return _redact_short(text) if len(text) <= _SHORT_CHARS else _redact(text)


def _redact(text: str) -> str:
    text = _TOKEN.sub(MASK, mask_private_keys(text))
    text = _CREDENTIAL_HEADER.sub(rf"\1{MASK}", text)
    text = _URL_PASSWORD.sub(rf"\1{MASK}", text)
    return _mask_assignments(text)


# A receipt holds dozens of short strings, and most are the same as in the last one.
_redact_short = lru_cache(maxsize=512)(_redact)


def redacted_head(text: str, limit: int) -> str:
    """Twice the length is redacted, so that the cut cannot leave part of a secret."""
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
    for start, end in secret_values(text):
        kept += [text[done:start], _masked(text[start:end])]
        done = end
    return "".join([*kept, text[done:]])
