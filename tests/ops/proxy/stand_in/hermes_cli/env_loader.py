import os
from pathlib import Path


def load_hermes_dotenv(project_env):
    secrets = Path(os.environ["HERMES_HOME"], ".env")
    if secrets.exists():
        os.environ.update(line.split("=", 1) for line in secrets.read_text().splitlines())
