"""A stand-in for how later releases of Hermes start: a Python without packages, `-I -c`, and a path set by hand."""

import shlex
import shutil
import subprocess
import sysconfig
import venv


class BarePython:
    """`hermes` is the launcher, in `bin`. To have a ScratchHermes start that way, pass it to `adopt`."""

    def __init__(self, folder):
        self.folder = folder
        self.bin = folder / "bin"
        self.hermes = self.bin / "hermes"
        self.bin.mkdir(parents=True)
        self._generation = 0
        self.update()

    def update(self):
        """As an update does: a new interpreter and dependency folder, the old ones deleted, the launcher in place."""
        shutil.rmtree(self.folder / str(self._generation), ignore_errors=True)
        self._generation += 1
        store = self.folder / str(self._generation)
        venv.create(store / "python", symlinks=True)
        self.python = store / "python" / "bin" / "python"
        self._packages = store / "site-packages"
        self._packages.symlink_to(sysconfig.get_path("purelib"))
        launch = self.command("from hermes_cli.main import main\nsys.exit(main())")
        self.hermes.write_text(f'#!/bin/sh\nexec {shlex.join(launch)} "$@"\n')
        self.hermes.chmod(0o755)

    def command(self, code):
        """Runs `code` after the bootstrap."""
        return [str(self.python), "-I", "-c", f"import site, sys\nsite.addsitedir({str(self._packages)!r})\n{code}"]

    def run(self, code, *arguments, **options):
        options = {"capture_output": True, "encoding": "utf-8", "timeout": 120} | options
        return subprocess.run([*self.command(code), *map(str, arguments)], **options)

    def adopt(self, hermes):
        hermes.executable = str(self.hermes)
