"""Makes a command's output fit for a snapshot."""

import re

_VARYING = {
    r"/[^\s'\"`]*/pytest-\d+/(popen-gw\d+/)?[^/\s]+": "TMP",
    r"(?<=pid )\d+|^ *\d{2,}(?=  )": "PID",
    r"(?<=port )\d+|(?<=127\.0\.0\.1:)\d+": "PORT",
    r"(?<=config-)\d{8}T[\d.]+Z": "TIME",
    r"\b\d+(\.\d)?(M|G| MB)\b": "SIZE",
    r"(?<=Payload: )[\d,]+": "N",
    r"(?<=last run )\d+s": "0s",
}


def steady(text):
    """The text without the scratch folders, pids, ports, sizes and times that differ from run to run."""
    for pattern, name in _VARYING.items():
        text = re.sub(pattern, name, text, flags=re.MULTILINE)
    return text
