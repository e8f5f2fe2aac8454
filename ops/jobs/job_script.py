"""A scheduled job's pre-run script, written by `hermes-planner reflect --accept`. `reflect --remove` takes it away.

It runs the script that the job had before, and then asks the planner to run the job's opening. It needs nothing but
Python: if the planner is gone or broken, the model is called and does the job as it always did.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

OWN_SCRIPT = ""
PLANNER: list[str] = []
LIMIT_S = 0.0


def run_own_script() -> bytes:
    """Ends this process wherever Hermes would not have gone on to a plain call of the model."""
    path = Path(__file__).parent / os.path.expanduser(OWN_SCRIPT)
    interpreter = "bash" if path.suffix.lower() in (".sh", ".bash") else sys.executable
    done = subprocess.run([interpreter, str(path)], stdout=subprocess.PIPE, cwd=path.parent)
    sys.stdout.buffer.write(done.stdout)
    if done.returncode or not done.stdout.strip():
        sys.exit(done.returncode)
    with suppress(ValueError, AttributeError):
        if json.loads(done.stdout.strip().splitlines()[-1]).get("wakeAgent") is False:
            sys.exit(0)
    sys.stdout.buffer.write(b"\n\n")
    return done.stdout


def main() -> None:
    started = time.time()
    own_output = run_own_script() if OWN_SCRIPT else b""
    sys.stdout.flush()
    try:
        command = [*PLANNER, f"--started={started}"]
        done = subprocess.run(command, input=own_output, capture_output=True, timeout=LIMIT_S)
        printed, cause = done.stdout, f"it ended with status {done.returncode}"
        is_sound = done.returncode == 0 and bool(printed.strip())
    except subprocess.TimeoutExpired as error:
        printed, cause, is_sound = error.stdout or b"", f"it hung for {LIMIT_S:g} seconds", False
    except OSError:
        printed, cause, is_sound = b"", "the planner is not installed", False
    if not is_sound:
        # Hermes takes an empty output, or a certain last line, as a reason not to call the model.
        printed += f"\nThe job's opening did not finish: {cause}. Do whatever is left of the job as usual.\n".encode()
    sys.stdout.buffer.write(printed)


if __name__ == "__main__":
    main()
