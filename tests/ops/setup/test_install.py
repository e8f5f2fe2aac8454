"""What install.sh hands to the installer. The benchmark `installs` runs the real ones."""

import subprocess
from pathlib import Path

from support.files import write

SCRIPT = Path(__file__).parents[3] / "install.sh"
PYTHON = '#!/bin/sh\ncase "$*" in *sysconfig*) pwd ;; *" install "*) echo "$*" >> asked ;; esac\n'


def test_a_source_is_never_taken_for_the_name_of_a_package(tmp_path):
    write(tmp_path, {"bin/hermes": "#!/bin/sh\n", "bin/python": PYTHON, "clone/pyproject.toml": ""})
    for program in (tmp_path / "bin").iterdir():
        program.chmod(0o755)

    def install(source):
        environment = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "HOME": str(tmp_path)}
        return subprocess.run(["sh", SCRIPT, source], cwd=tmp_path, env=environment, capture_output=True).returncode

    assert install("clnoe") == install("--help") == 2 and not (tmp_path / "asked").exists()
    assert install("clone") == 0
    assert {line.split()[-1] for line in (tmp_path / "asked").read_text().splitlines()} == {str(tmp_path / "clone")}


def test_an_upgrade_on_a_hermes_with_no_environment_updates_the_plugin_and_restarts_the_proxy(tmp_path):
    write(tmp_path, {"bin/hermes": '#!/bin/sh\necho "$*"\n'}).joinpath("bin/hermes").chmod(0o755)

    def install():
        environment = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "HOME": str(tmp_path)}
        said = subprocess.check_output(["sh", SCRIPT, "git+file:///clone"], env=environment, text=True)
        return said.splitlines()[:-1]

    assert install() == ["plugins install file:///clone --enable"]
    write(tmp_path / ".hermes", {"plugins/planner/plugin.yaml": "", "plugin-data/planner/proxy.json": "{}"})
    assert install() == ["plugins update planner", "planner mcp serve --detach"]
