"""An interactive Hermes on a real pty."""

import os
import threading
import time
from contextlib import suppress

from ptyprocess import PtyProcess

from support.waiting import until


class Terminal:
    def __init__(self, hermes, *arguments, flags=()):
        command = [hermes.executable, *arguments]
        environment = hermes.environment(*flags)
        self.process = PtyProcess.spawn(command, cwd=hermes.workspace, env=environment, dimensions=(50, 160))
        self._output = b""
        self._reader = threading.Thread(target=self._drain, daemon=True)
        self._reader.start()

    def _drain(self):
        with suppress(OSError):
            while chunk := os.read(self.process.fd, 65536):
                self._output += chunk

    @property
    def screen(self):
        return self._output.decode(errors="replace")

    def wait_for(self, text):
        until(lambda: text in self.screen)

    def type(self, line):
        self.process.write(line.encode())
        time.sleep(0.5)  # Hermes takes an Enter that follows at once for part of a paste.
        self.process.write(b"\r")

    def __enter__(self):
        try:
            self.wait_for("❯")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process.isalive():
            self.process.kill(15)
            with suppress(AssertionError):
                until(lambda: not self.process.isalive(), 20)
        self.process.terminate(force=True)
        self._reader.join(5)
        self.process.close()
