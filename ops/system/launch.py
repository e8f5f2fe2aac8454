"""Forwards to `execution/launch.py`. Crontab lines and starter plugins that operators have stored name this path."""

import runpy
from pathlib import Path

own_command = runpy.run_path(str(Path(__file__).parents[2] / "execution/launch.py"), run_name=__name__)["own_command"]
