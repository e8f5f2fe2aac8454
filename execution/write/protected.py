"""The folders through which a write could change what Hermes or the gate does."""

import os
import sys
from pathlib import Path

from ..installed.host import install_trees
from ..storage.home import data_folder, main_home


def protected_folders(home: Path) -> tuple[str, ...]:
    ours = (data_folder(home), Path(__file__).parents[2])
    folders = (home, main_home(home), os.path.expanduser("~/.hermes"), *ours, sys.prefix, *install_trees())
    return tuple(dict.fromkeys(os.path.realpath(str(folder)) for folder in folders))
