"""Recognises the skills that a message holds, by the banners that Hermes puts above them."""

import re

_BANNER = re.compile(
    r"""\[IMPORTANT:[ ]The[ ](?:user[ ]has[ ]invoked[ ]the[ ]|user[ ]launched[ ]this[ ]CLI[ ]session[ ]with[ ]the[ ])?
            "([^"\n]{1,200})"[ ]skill
        | \[Loaded[ ]as[ ]part[ ]of[ ]the[ ][^\n]{1,300}\]\s+---\s
            (?:(?!---).*\n){0,40}?name:[ \t]*["']?([^"'\r\n]{1,200})""",
    re.VERBOSE,
)


def skills_in(message: str) -> frozenset[str]:
    return frozenset((single or bundled).strip() for single, bundled in _BANNER.findall(message))
