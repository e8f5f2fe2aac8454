import json

from hermes_planner.ops.doctor.live_gate import try_the_gate
from support.extensions import install_hermes_plugin
from support.files import write


def checks(run):
    return {check["name"]: (check["result"], check["detail"]) for check in json.loads(run.stdout)["checks"]}


def test_doctor_live_proves_the_promises_and_leaves_the_operators_home_alone(hermes, cli):
    run = cli("doctor", "--live", "--json", env=hermes.environment("SHADOW"), timeout=600)
    found = checks(run)
    assert {name for name, (result, _) in found.items() if result != "ok"} == set()
    assert {"plugin", "flags", "landlock", "libseccomp", "ownership", "roots", "reaper", "proxy"} <= set(found)
    assert sum(name.startswith("live: ") for name in found) == 8
    assert run.returncode == 0 and not hermes.data.exists() and not (hermes.home / "state.db").exists()


def test_doctor_live_finds_a_gate_that_does_not_hold_or_holds_for_ever(hermes, model):
    hermes.configure(plugins={"enabled": []})
    assert [check.result for check in try_the_gate(hermes, model)] == ["fault", "fault"]
    for file in (hermes.workspace / "gated.md", hermes.home / "memories" / "MEMORY.md"):
        file.unlink()
    block = "lambda tool_name, **_: {'action': 'block', 'message': 'No.'} if tool_name == 'memory' else None"
    install_hermes_plugin(hermes, f"def register(ctx): ctx.register_hook('pre_tool_call', {block})")
    assert [check.result for check in try_the_gate(hermes, model)] == ["ok", "fault"]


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
    assert {check["name"]: check["result"] for check in planner("doctor", "--json")["checks"]}["pause"] == "note"
