"""Starts the processes of a scenario, and ends exactly those afterwards."""

import json
import os
import pty
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from support.waiting import until

SERVER = str(Path(__file__).parents[1] / "ops" / "reaper" / "server.py")
SLEEP = "import time; time.sleep(600)"


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def tree(process):
    return [process, *process.children(recursive=True)]


def reasons(entries):
    return {entry["pid"]: entry["reason"] for entry in entries}


def in_a_day():
    return time.time() + 86_400


class Crowd(ExitStack):
    def __init__(self, folder, home):
        super().__init__()
        self.folder, self.home = folder, home
        self._count = 0
        (home / "logs").mkdir(exist_ok=True)
        self.log = home / "logs" / "mcp-stderr.log"

    def adopt(self, pid):
        process = psutil.Process(pid)
        self.callback(self._end, process)
        return process

    def _end(self, process):
        with suppress(psutil.NoSuchProcess):
            for each in tree(process):
                with suppress(psutil.NoSuchProcess):
                    each.kill()

    def start(self, *command, terminal=False, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
        if terminal:
            master, slave = pty.openpty()
            self.callback(os.close, master)
            options |= {"stdin": slave}
        started = self.enter_context(subprocess.Popen(list(map(str, command)), start_new_session=True, **options))
        if terminal:
            os.close(slave)
        return self.adopt(started.pid)

    def script(self, name, setup=""):
        """A Python script that runs `setup`, says so, and then reads its input. It returns the path and a wait."""
        self._count += 1
        path = self.folder / str(self._count) / name
        path.parent.mkdir(parents=True)
        ready = path.parent / "ready"
        path.write_text(
            f"""import os, signal, socket, subprocess, sys, time
def child(*command, **options):
    return subprocess.Popen(command, start_new_session=True, **{{"stdin": subprocess.DEVNULL}} | options)
def server(*command, **options):
    log = open({str(self.log)!r}, "a")
    return child(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, **options)
{setup}
open({str(ready)!r}, "w").close()
while os.isatty(0) and os.read(0, 99): pass
time.sleep(600)
"""
        )
        return path, lambda: until(ready.exists)

    def stand_in(self, *arguments, setup="", name="hermes", terminal=True, **options):
        """A real process under Hermes's name, for the many cases in which only its outside matters."""
        path, wait = self.script(name, setup)
        process = self.start(sys.executable, "-S", path, *arguments, terminal=terminal, **options)
        wait()
        return process

    def orphan(self, call):
        """Run `call`, an expression that starts a process, in a parent that then dies."""
        record = self.folder / f"orphan-{self._count}"
        path, _ = self.script("parent.py", f"open({str(record)!r}, 'w').write(str(({call}).pid)); sys.exit()")
        subprocess.run([sys.executable, "-S", path], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return self.adopt(int(record.read_text()))

    def configure(self, *command):
        """Adds a server to config.yaml."""
        path = self.home / "config.yaml"
        config = json.loads(path.read_text()) if path.exists() else {}
        servers = config.setdefault("mcp_servers", {})
        servers[f"server-{len(servers)}"] = {"command": command[0], "args": command[1:], "enabled": False}
        path.write_text(json.dumps(config))

    def orphaned_server(self, *command):
        command = command or ("sleep", "600")
        self.configure(*command)
        return self.orphan(f"server(*{command!r})")

    def program(self, name, original="/bin/sleep"):
        """A program that the kernel knows by this name."""
        (self.folder / name).symlink_to(original)
        return str(self.folder / name)
