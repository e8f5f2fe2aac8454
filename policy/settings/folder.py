"""A folder, as the config names one."""

from typing import Annotated

from pydantic import AfterValidator


def _anchored(path: str) -> str:
    if not (path.startswith(("/", "~/")) or path == "~") or "\0" in path:
        raise ValueError(f"{path!r} must be an absolute path or start with ~/")
    return path


Folder = Annotated[str, AfterValidator(_anchored)]
