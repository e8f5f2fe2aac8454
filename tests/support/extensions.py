import shutil
from pathlib import Path

from support.files import write


def install_extension(hermes, module):
    """Make `tests/support/<module>.py` an installed package with our entry point, for this Hermes only."""
    site = hermes.user_home / ".site"
    write(
        site / f"{module}-1.dist-info",
        {
            "METADATA": f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n",
            "entry_points.txt": f"[hermes_planner]\n{module} = {module}\n",
        },
    )
    shutil.copy(Path(__file__).with_name(f"{module}.py"), site)
    hermes.extra_environment["PYTHONPATH"] = str(site)


def install_hermes_plugin(hermes, source):
    """A second Hermes plugin, loaded beside ours. Later releases load it first, by its name."""
    write(hermes.home / "plugins" / "observer", {"plugin.yaml": "name: observer\n", "__init__.py": source})
    hermes.configure(plugins={"enabled": ["planner", "observer"]})
