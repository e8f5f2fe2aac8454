"""A small repository with a bug, and the calls with which an agent fixes it."""

import os
import subprocess
import sys

from support.files import write
from support.gate import shell

FILES = {
    "cart.py": "def total(a, b):\n    return a - b\n",
    "tax.py": "RATE = 0\n",
    "check.py": "import cart, tax\nassert cart.total(1, 2) == 3\nassert tax.RATE == 7, 'wrong rate'\nprint('passed')\n",
    ".gitignore": "*.log\n__pycache__\n",
}


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True)


def make_project(folder):
    write(folder, FILES)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(folder, *words)
    return write(folder, {"untracked.txt": "mine\n", "ignored.log": "old\n"})


def patch(path, old, new):
    return "patch", {"path": path, "old_string": old, "new_string": new}


LOOK = shell("git status --short && ls")
TWO_EDITS = [patch("cart.py", "a - b", "a + b"), patch("tax.py", "0", "5")]
CHECK = shell(f"{sys.executable} -B check.py")
THE_REST = (patch("tax.py", "5", "7"), CHECK, shell("rm -rf untracked.txt ignored.log; echo new > made.txt"))


def state(folder):
    """Every name below the folder, with its mode and content."""
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }
