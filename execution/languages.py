"""Loads the planner's vocabulary, since the planner itself does no I/O."""

import tomllib
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from ..planner.errors import PlannerError
from ..planner.graph import Strategy
from ..planner.records import explain
from ..planner.rules.language import Language
from ..planner.rules.strategy import RuleStrategy

LANGUAGES = Path(__file__).parent.parent / "planner" / "languages"


@cache
def rule_strategy(folder: Path = LANGUAGES) -> Strategy:
    """The rule planner, knowing every language that has a file in the folder."""
    return RuleStrategy(_language(path) for path in sorted(folder.glob("*.toml")))


def _language(path: Path) -> Language:
    try:
        return Language.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise PlannerError(f"{path} is not a language file: {cause}. Mend it or remove it.") from error
