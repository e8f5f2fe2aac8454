"""What a log is called. Standard library only, since the worker loads it too."""

import re

HERMES_LOGS = ("gateway", "agent", "errors")
_LOG = re.compile(
    r"""(?: \.(?:log|err)(?:[.-][\d-]+)? | (?:^|/)(?:nohup\.out|syslog|\w+_log|log\.txt)
          | (?:^|/)logs?/[^/]+\.(?:txt|out|jsonl) | (?:^|/)var/log/[^/.]+ )$""",
    re.VERBOSE | re.IGNORECASE,
)
# These are named like logs, and written by people.
_DOCUMENT = re.compile(r"(?:^|/)change[._-]?log[^/]*$", re.IGNORECASE)


def is_log(path: str) -> bool:
    return bool(_LOG.search(path)) and not _DOCUMENT.search(path)
