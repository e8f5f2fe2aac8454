import re

import pytest


@pytest.fixture
def whole(snapshot, tmp_path_factory):
    """Compares all of a text with its snapshot. Folders, ids, times and what a program printed go by fixed names."""
    masks = {
        rf"{re.escape(str(tmp_path_factory.getbasetemp()))}(/[^/\s]+)?": "TMP",
        r"\b[0-9a-f]{16}\b|(?<=approve )[0-9a-f]{8}\b|(?:(?<= on-)|(?<=job ))[0-9a-f]{8}\b": "ID",
        r"(?<=expires in )\w+|\d{4}-\d\d-\d\d(T[\d:+]+)?": "TIME",
        r"(?<=by operator )\S+": "USER",
        r"(?s)(?<=Until then it printed: ).*": "OUTPUT",
    }

    def compare(text):
        for pattern, name in masks.items():
            text = re.sub(pattern, name, text)
        assert text == snapshot

    return compare
