"""The shape of Hermes's official image, rebuilt in a private mount namespace. It needs root."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import certifi
import pytest

import hermes_planner

UID = 10000
DATA = "/opt/data"
# Stands for /opt/hermes: Hermes's own source, where `docker exec` starts.
INSTALL_TREE = sysconfig.get_path("purelib")


class Container:
    """`volume` appears as /opt/data, which is both the user's home and Hermes's."""

    def __init__(self, hermes):
        if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
            pytest.skip("the container's shape needs root and a mount namespace")
        self.volume, self._hermes = hermes.home, hermes

    def hand_over(self):
        subprocess.run(["chown", "-R", f"{UID}:{UID}", self.volume], check=True)

    def run(self, *command, as_root, flags=(), cwd=INSTALL_TREE):
        environment = self._hermes.environment(*flags) | {
            "SSL_CERT_FILE": certifi.where(),  # The tests' shorter list is for root's eyes only.
            "HERMES_HOME": DATA,
            "HOME": "/root" if as_root else DATA,
            "PYTHONDONTWRITEBYTECODE": "1",
            "KUBERNETES_SERVICE_HOST": "unused",  # One of the signs by which Hermes knows that it is in a container.
        }
        user = [] if as_root else [shutil.which("setpriv"), f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
        script = "\n".join(["set -e", *self._mounts(), f"cd {shlex.quote(cwd)}", 'exec "$@"'])
        return subprocess.run(
            ["unshare", "--mount", "sh", "-c", script, "sh", *user, *map(str, command)],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )

    def _mounts(self):
        """In the image anyone can reach Python and the plugin. Here they may lie in a folder that only root enters."""
        programs = sorted({Path(sys.base_prefix), Path(sys.prefix), Path(hermes_planner.__file__).parent})
        binds = {self.volume: Path(DATA)} | {path: path for path in programs}
        closed = {Path("/opt")} | {
            next((up for up in reversed(path.parents) if not up.stat().st_mode & 0o001), Path("/opt"))
            for path in programs
        }
        # Open descriptors keep each source within reach while its path is covered.
        yield from (f"exec {fd}< {shlex.quote(str(source))}" for fd, source in enumerate(binds, 3))
        yield from (f"mount -t tmpfs -o mode=755 tmpfs {shlex.quote(str(folder))}" for folder in sorted(closed))
        for fd, target in enumerate(map(shlex.quote, map(str, binds.values())), 3):
            yield f"mkdir -p {target} && mount --no-canonicalize --bind /proc/self/fd/{fd} {target} && exec {fd}<&-"
