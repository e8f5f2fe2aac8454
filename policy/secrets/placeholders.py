"""Tells what merely stands in a secret's place: a variable, a template, a setting, an example.

Each form must match the whole value, since a real password may start with `$` or hold a brace.
"""

import re

from .assignments import name_parts

_FIELD = r"(?:\$?\{\{[^{}]*+\}\}|\$\{[^{}]++\}|\{(?:[A-Za-z_][^{}]*+)?\}|%(?:\(\w++\))?s)"
_FORMS = re.compile(
    rf"""\$[A-Z_][A-Z\d_]*+ | \$\d | %[A-Z_]++% | @[A-Z_]++@          # variables
      | (?:[^\d{{}}$%]*+{_FIELD})++[^\d{{}}]*+ | \$\([a-z_]++(?:[ ].*|\))?  # templates and commands
      | <[^\d<>]++>\]? | \[[^\d\[\]]++\] | \([^\d()]++\)                  # "<your key>"
      | !(?:secret|vault|env|ENV|include|Ref|Sub|GetAtt)[ ].*          # YAML's tags
      | (?:[\w-]{{0,16}}?(?:\.\.\.|…|\*{{3}})|(?:[A-Za-z]++[_-])*(?i:xxx))(?i:[x.*_-])*+ | \W*+  # "sk-..."
      | AKIA\w{{9}}EXAMPLE
      | https?://\S++ | (?:~|\.\.?)?(?:/\.?[A-Za-z][a-z_.-]*+\d?)++/?  # where the secret is kept
      | (?i:true|false|yes|no|on|off|none|null|nil|read|write|inherit|required|optional|string|secret|pwd?|p
          | (?:my.?)?pass(?:word|wd|phrase)?)[,;]?""",
    re.VERBOSE,
)
# A comment, or the end of the string that holds the assignment: echo "KEY=your-key" >> .env
_AFTER_THE_VALUE = re.compile(r"""\s#\s.*|(?<=[\w.])["'`](?:\s[^{}]*+)?$""")
_MAX_CHARS = 200
_ONLY_WORDS = re.compile(r"[A-Za-z_ .:-]++")
_EXAMPLE_WORDS = {"your", "example", "placeholder", "redacted", "dummy", "changeme", "change", "replace"}
_FILLER_WORDS = {"me", "this", "here", "value"}
_SECRET_WORDS = {"password", "passwd", "pass", "pwd", "secret", "token", "key", "apikey", "credential"}


def is_placeholder(value: str) -> bool:
    value = _AFTER_THE_VALUE.sub("", value[:_MAX_CHARS]).rstrip()
    if _FORMS.fullmatch(value) or (value.startswith("$") and is_a_secrets_name(value[1:])):
        return True
    words = set(name_parts(value)) if _ONLY_WORDS.fullmatch(value) else set()
    return bool(words & _EXAMPLE_WORDS) and (words <= _EXAMPLE_WORDS | _FILLER_WORDS or is_a_secrets_name(value))


def is_a_secrets_name(value: str) -> bool:
    """Whether a value only names a secret, as `BOT_TOKEN` does and `monkey` and `supersecret` do not."""
    words = name_parts(value) if _ONLY_WORDS.fullmatch(value) else []
    return any(word.removesuffix("s") in _SECRET_WORDS or word == "pass" for word in words)
