import json
import shutil
import sysconfig
from pathlib import Path

import pytest

from hermes_planner.ops.doctor import features
from hermes_planner.ops.doctor.live import try_the_gate
from support.extensions import install_hermes_plugin
from support.files import write
from support.releases import IS_LATER

ALL = ("SHADOW", "READ", "BRAIN", "WRITE", "EGRESS")


def checks(run):
    return {check["name"]: (check["result"], check["detail"]) for check in json.loads(run.stdout)["checks"]}


@pytest.mark.later
def test_doctor_live_proves_the_promises_and_each_feature_and_leaves_the_operators_home_alone(hermes, cli):
    hermes.configure_planner(f'[brain]\nvault = "{write(hermes.user_home / "vault", {"a.md": "A note"})}"')
    cli("brain", "index", env=hermes.environment(*ALL))
    before = sorted(hermes.data.iterdir())
    # WRITE's three trials take half the time, and those features have tests of their own on the later release.
    flags = [flag for flag in ALL if flag != "WRITE" or not IS_LATER]
    run = cli("doctor", "--live", "--json", env=hermes.environment(*flags), timeout=600)
    found = checks(run)
    assert {name: detail for name, (result, detail) in found.items() if result != "ok"} == {}
    assert {"plugin", "flags", "confinement", "home", "roots", "reaper", "proxy"} <= set(found)
    assert sum(name.startswith("live: ") for name in found) == (12 if IS_LATER else 15)
    assert run.returncode == 0 and sorted(hermes.data.iterdir()) == before and not (hermes.home / "state.db").exists()


def test_doctor_live_finds_a_gate_that_does_not_hold_or_holds_for_ever(hermes, model):
    hermes.configure(plugins={"enabled": []})
    assert [len(health.problems) for _, health in try_the_gate(hermes, model)] == [1, 1]
    (hermes.home / "memories" / "MEMORY.md").unlink()
    block = "lambda tool_name, **_: {'action': 'block', 'message': 'No.'} if tool_name == 'memory' else None"
    install_hermes_plugin(hermes, f"def register(ctx): ctx.register_hook('pre_tool_call', {block})")
    assert [len(health.problems) for _, health in try_the_gate(hermes, model)] == [0, 1]


@pytest.mark.later
def test_a_hermes_that_has_moved_a_name_has_that_feature_named_as_off(hermes, model, cli, tmp_path):
    """Its source is the real one's, linked file by file, with two functions renamed."""
    real, unseen = Path(sysconfig.get_path("purelib")), tmp_path / "unseen"
    shutil.copytree(real / "tools", unseen / "tools", copy_function=lambda source, to: Path(to).symlink_to(source))
    for part in (part for part in real.iterdir() if part.name != "tools"):
        (unseen / part.name).symlink_to(part)
    for file, name in (("binary_extensions.py", "has_binary_extension"), ("osv_check.py", "check_package_for_malware")):
        text = (real / "tools" / file).read_text().replace(name, "moved")
        (unseen / "tools" / file).unlink()
        (unseen / "tools" / file).write_text(text)
    environment = hermes.environment("SHADOW", "READ") | {"PYTHONPATH": str(unseen), "PYTHONDONTWRITEBYTECODE": "1"}

    status = json.loads(cli("status", "--json", env=environment).stdout)
    briefings = "off: briefings, since this Hermes has no tools.binary_extensions.has_binary_extension"
    assert (
        briefings in status["parts"]["features"]["off"] and "off: `mcp share`" in status["parts"]["features"]["summary"]
    )
    # Only what is turned on is a problem.
    assert [problem.partition(";")[0] for problem in status["problems"]] == [briefings]
    assert checks(cli("doctor", "--json", env=environment))["features"] == ("fault", status["problems"][0])


@pytest.mark.later
def test_status_needs_to_load_nothing_of_a_hermes_that_we_know(home, monkeypatch):
    monkeypatch.setattr(features, "_load_all", None)
    assert features.report(home, set(ALL), thorough=False) is None


def test_doctor_gives_the_remedy_for_each_fault(hermes, cli, snapshot):
    hermes.configure(plugins={"enabled": "planner"})
    hermes.configure_planner('roots = ["/no/such/folder"]')
    write(hermes.data, {"receipts.db": "not a database" * 50})
    run = cli("doctor", "--json", env=hermes.environment("READ"))
    faults = {
        name: detail.replace(str(hermes.home), "HOME")
        for name, (result, detail) in checks(run).items()
        if result == "fault"
    }
    assert run.returncode == 1
    assert faults == snapshot


def test_a_pause_is_a_note_and_no_fault(planner, home):
    write(home, {"config.yaml": "plugins: {enabled: [planner]}"})
    planner("pause")
    assert {check["name"]: check["result"] for check in planner("doctor", "--json")["checks"]}["authority"] == "note"
