import os
import re
import shutil
import subprocess
import sys

import pytest

from hermes_planner.execution.files.logs import size
from hermes_planner.execution.read.machine_state import outline
from support.files import write
from support.server import asked


def test_the_figures_are_the_machines_and_a_process_shows_no_argument(workspace):
    script = write(workspace, {"kiln_bot.py": "import sys; sys.stdin.read()"}) / "kiln_bot.py"
    with subprocess.Popen([sys.executable, script, "PRIVATE", "--key=PRIVATE"], stdin=subprocess.PIPE) as bot:
        request = "Why is the server slow? Is kiln_bot.py running? What time is it?"
        briefing = asked(workspace, request, timezone="Asia/Seoul")["briefing"]
    assert re.search(rf"\n{bot.pid}, .*kiln_bot.py …\n", briefing) and "PRIVATE" not in briefing
    assert f"free of {size(shutil.disk_usage('/').total)}" in briefing
    assert f"available of {size(os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE'))}" in briefing
    assert "Load average" in briefing and "KST (UTC+0900)" in briefing


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("/venv/bin/python3 /venv/bin/hermes gateway run", "python3 /venv/bin/hermes gateway run"),
        ("python -u -m shop.web --token PRIVATE", "python -u -m shop.web …"),
        ("hermes chat -q PRIVATE", "hermes chat …"),
        ("sh -c PRIVATE.sh", "sh …"),
        ("mysql -pPRIVATE", "mysql …"),
        ("unlock PRIVATE", "unlock …"),
        ("redis://a:PRIVATE@host", "title"),
    ],
)
def test_a_command_line_is_cut_to_what_cannot_be_a_secret(words, shown):
    assert outline("title", words.split()) == shown
