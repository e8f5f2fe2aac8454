"""Reads Hermes's list of scheduled jobs."""

import json
from typing import Any

from ..sandbox.protocol import Skip
from .text import read_text


def jobs_in(cron_folder: str) -> list[dict[str, Any]]:
    """Each as Hermes stores it, and with a name. Raises `Skip` if there is no such list."""
    try:
        stored = json.loads(read_text(f"{cron_folder}/jobs.json").content, strict=False)
    except (ValueError, RecursionError):
        stored = None
    jobs = stored.get("jobs") if isinstance(stored, dict) else stored
    if not isinstance(jobs, list) or not all(isinstance(job, dict) for job in jobs):
        raise Skip("Hermes's list of jobs is damaged")
    return [job | {"name": str(job.get("name") or str(job.get("prompt") or "")[:50] or job.get("id"))} for job in jobs]
