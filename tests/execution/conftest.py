import re

import pytest


@pytest.fixture
def whole(snapshot, tmp_path_factory):
    """Compares all of a text with its snapshot. Scratch folders, ids and times go by fixed names."""
    masks = {
        rf"{re.escape(str(tmp_path_factory.getbasetemp()))}(/[^/\s]+)?": "TMP",
        r"\b[0-9a-f]{16}\b|(?<=approve )[0-9a-f]{8}\b|(?<= on-)[0-9a-f]{8}\b": "ID",
        r"(?<=expires in )\w+": "TIME",
    }

    def compare(text):
        for pattern, name in masks.items():
            text = re.sub(pattern, name, text)
        assert text == snapshot

    return compare
