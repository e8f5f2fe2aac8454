"""Loads the planner's vocabulary, since the planner itself does no I/O."""

from functools import cache
from pathlib import Path

from ...planner.language.file_format import Language
from ...planner.language.parser import Parser
from ...planner.strategy import RuleStrategy
from ..storage.toml_files import load_toml, toml_files

LANGUAGES = Path(__file__).parents[2] / "planner" / "languages"


@cache
def languages(folder: Path) -> tuple[Language, ...]:
    return tuple(load_toml(path, Language) for path in toml_files(folder))


@cache
def rule_strategy(folder: Path = LANGUAGES) -> RuleStrategy:
    """The rule planner, knowing every language that has a file in the folder."""
    return RuleStrategy(Parser(languages(folder)))
