"""Takes a shell command apart with tree-sitter, into the programs that it runs."""

import re
import shlex
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_SCRIPT_CHARS = 4_000
UNKNOWN = "\ufffd"
"""Stands for a word that only the running shell knows, such as `$name`."""

# These do nothing but arrange commands and words. Any other construct is not understood.
_WORDS = frozenset({"command_name", "concatenation", "number", "raw_string", "string", "string_content", "word"})
_UNDERSTOOD = _WORDS | {
    "command", "command_substitution", "comment", "compound_statement", "do_group", "elif_clause", "else_clause",
    "expansion", "file_descriptor", "file_redirect", "for_statement", "herestring_redirect", "if_statement", "list",
    "negated_command", "pipeline", "process_substitution", "program", "redirected_statement", "simple_expansion",
    "special_variable_name", "subshell", "test_command", "test_operator", "unary_expression", "variable_assignment",
    "variable_name", "while_statement",
}  # fmt: skip
# Another variable, such as PAGER or PATH, may choose what runs.
_HARMLESS_VARIABLE = re.compile(r"LC_\w+|LANG|TZ|COLUMNS|NO_COLOR")
_PLAIN_EXPANSION = re.compile(r"\$\{\w+\}")
_HARMLESS_REDIRECT = re.compile(r"\d*(?:<\s*(?!/dev/(?:tcp|udp))[^\s>]+|[<>]&[\d-]|&?>>?\s*/dev/(?:null|stderr))")
_BRACE_LIST = re.compile(r"\{[^{}]*(?:,|\.\.)[^{}]*\}")


class Script(NamedTuple):
    commands: list[list[str]]
    """Each a program and its arguments, unquoted, wherever it is nested."""
    only_runs_them: bool
    """False if it also redirects into a file, or holds anything that is not understood."""


def parse(text: str) -> Script:
    from tree_sitter import Parser

    root = Parser(_bash()).parse(text[:MAX_SCRIPT_CHARS].encode(errors="replace")).root_node
    nodes = list(_below(root))
    is_whole = len(text) <= MAX_SCRIPT_CHARS and not root.has_error and not any(map(_hides_a_line, nodes))
    commands = [_words_of(node) for node in nodes if node.type == "command"]
    return Script(commands, is_whole and all(map(_is_harmless, nodes)))


@cache
def _bash() -> "Language":
    """The grammar of bash. It is loaded on first use, since few requests hold a command."""
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _below(top: "Node") -> Iterator["Node"]:
    waiting = [top]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


def _text(node: "Node | None") -> str:
    return (node.text or b"").decode() if node else ""


def _hides_a_line(node: "Node") -> bool:
    """Whether the grammar has joined a line that starts with a backslash to this command, as bash does not."""
    return node.type == "command" and "\n\\" in _text(node)


def _is_harmless(node: "Node") -> bool:
    match node.type:
        case "file_redirect":
            return bool(_HARMLESS_REDIRECT.fullmatch(_text(node)))
        case "variable_assignment":
            return bool(_HARMLESS_VARIABLE.fullmatch(_text(node.child_by_field_name("name"))))
        case "for_statement":
            return _text(node.child_by_field_name("variable")).islower()
        case "expansion":
            return bool(_PLAIN_EXPANSION.fullmatch(_text(node)))
    return node.type in _UNDERSTOOD


def _words_of(command: "Node") -> list[str]:
    return [
        _unquoted(word)
        for word in (*command.children_by_field_name("name"), *command.children_by_field_name("argument"))
    ]


def _unquoted(word: "Node") -> str:
    text = _text(word)
    is_list = word.type == "concatenation" and _BRACE_LIST.search(text)
    if is_list or any(part.type not in _WORDS for part in _below(word)):
        return UNKNOWN
    try:
        (unquoted,) = shlex.split(text)
    except ValueError:
        return UNKNOWN
    return unquoted
