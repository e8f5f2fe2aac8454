import os

import pytest

from hermes_planner.execution.promotion import ladder
from hermes_planner.execution.promotion.rungs import Promotion
from hermes_planner.execution.write import health
from hermes_planner.execution.write.queue import WriteQueue
from hermes_planner.planner.errors import PlannerError, Refusal
from support.files import write
from support.gate import shell, writes


def promote(home, capability, *paths, **options):
    """Without the golden suite, which test_ladder.py covers."""
    asked = Promotion(capability=capability, actor="operator", paths=[*map(str, paths)], **options)
    return ladder.promote(home, asked, run_suite=lambda: {"passed": True})


def demote(home, capability):
    return ladder.demote(home, capability, "operator", "a test").change.rung


@pytest.fixture
def reports(live):
    """A folder in which write_file is trusted."""
    folder = live.workspace / "reports"
    folder.mkdir(exist_ok=True)
    promote(live.hermes.home, "write_file", folder, force=True)
    yield folder
    if live.queue.rungs.of("write_file").rung == "trust":
        demote(live.hermes.home, "write_file")


def test_trust_is_earned_by_approvals_and_lost_by_a_rejection(live):
    live.hermes.configure_planner("deadline_ms = 30000\n[writes]\ntrust_approvals = 2\n")
    folder = write(live.workspace / "earned", {f"{n}.md": "old\n" for n in range(4)})
    edits = [("patch", {"path": f"earned/{n}.md", "old_string": "old", "new_string": "new"}) for n in range(4)]
    first, second, third = live.hold(edits[:3])
    live.json("queue", "approve", first["id"])
    with pytest.raises(Refusal, match=r"needs 2 approvals .* has 1"):
        promote(live.hermes.home, "patch", folder)
    live.json("queue", "approve", second["id"])
    promoted = promote(live.hermes.home, "patch", folder, lifetime_s=3600)
    assert first["id"] in str(live.receipt(promoted.receipt)["evidence"])
    assert f"; patch trusted in {folder};" in health.report(live.hermes.home).summary

    assert live.hold(edits[3]) == []
    assert (folder / "3.md").read_text() == "new\n"
    (ran,) = [r for r in live.hermes.receipts() if r["capability"] == "patch" and r["decision"] == "trust"]
    assert (ran["rung"], ran["outcome"]) == ("trust", "done") and promoted.receipt in ran["reason"]

    live.json("queue", "reject", third["id"])
    assert len(live.hold(edits[2])) == 1
    with pytest.raises(Refusal, match="has 0"):
        promote(live.hermes.home, "patch", folder)


def test_trust_covers_plain_files_in_its_paths_and_nothing_else(live, reports):
    write(live.workspace, {"outside.md": "old\n", "reports/tool": "old\n", "reports-old/x.md": "old\n"})
    (reports / "tool").chmod(0o755)
    (reports / "out").symlink_to(live.workspace)
    (reports / "home").symlink_to(live.hermes.home)
    os.link(live.workspace / "outside.md", reports / "twin.md")
    beyond = ["../x.md", "../reports-old/x.md", "out/y.md", "home/SOUL.txt", "twin.md", "tool", "run.py", "AGENTS.md"]
    beyond += [".git/hooks/pre-commit", ".bashrc", "secrets.json", "App.vue", "mix.exs", "Cargo.toml", "deploy"]
    held = [*(writes(f"reports/{path}") for path in beyond), shell("touch reports/shell.md")]
    try:
        actions = live.hold([writes("reports/a.md"), writes("reports/2026/b.md")], held)
    finally:
        (reports / "out").unlink()
        (reports / "home").unlink()
    assert [action["arguments"] for action in actions] == [arguments for _, arguments in held]
    assert [(reports / name).read_text() for name in ("a.md", "2026/b.md", "twin.md")] == ["new\n", "new\n", "old\n"]


def test_a_patch_in_a_trusted_path_changes_nothing_outside_it(live):
    folder = write(live.workspace / "patched", {"a.md": "old\n", "b.md": "old\n"})
    write(live.workspace, {"beside.md": "old\n"})
    (live.workspace / "Makefile").symlink_to("patched/a.md")
    edit = "*** Update File: {}\n-old\n+new\n".format
    beyond = [edit("patched/b.md") + edit("beside.md"), "*** Delete File: patched/b.md"]
    beyond += ["*** Move File: patched/b.md -> patched/c.md", "*** Move File: Makefile -> patched/d.md"]
    promote(live.hermes.home, "patch", folder, force=True)
    try:
        held = live.hold([("patch", {"mode": "patch", "patch": patch}) for patch in [*beyond, edit("Makefile")]])
    finally:
        assert live.json("demote", "patch")["to"] == "act"
    assert [action["arguments"]["patch"] for action in held] == beyond
    assert (live.workspace / "Makefile").is_symlink()
    assert [live.files()[name] for name in ("patched/a.md", "patched/b.md", "beside.md")] == ["new\n", "old\n", "old\n"]


def test_no_trust_applies_while_paused_with_a_broken_config_or_once_expired(live, reports):
    assert live.hold(writes("reports/open.md")) == []
    live.json("pause")
    paused = live.hold(writes("reports/paused.md"))
    live.json("resume")
    live.hermes.configure_planner("[writes\n")
    broken = live.hold(writes("reports/broken.md"))
    live.hermes.configure_planner("deadline_ms = 30000\n")
    trust = live.queue.rungs.of("write_file")
    live.queue.rungs.set("write_file", trust.model_copy(update={"expires": trust.expires - 7 * 86_400}))
    assert [len(paused), len(broken), len(live.hold(writes("reports/expired.md")))] == [1, 1, 1]


def test_at_propose_a_write_is_previewed_and_never_runs(live, whole):
    (earlier,) = live.hold(shell("touch earlier.txt"))
    assert [demote(live.hermes.home, "terminal") for _ in range(2)] == ["propose"] * 2
    try:
        assert live.hold(shell("touch proposed.txt")) == []
        whole(live.results()[0])
        whole(live.cli("queue", "approve", earlier["id"]).stderr)
    finally:
        assert promote(live.hermes.home, "terminal").change.rung == "act"
    assert not {"earlier.txt", "proposed.txt"} & set(live.files())


def test_a_single_file_can_be_trusted_only_if_it_is_a_document(home, workspace):
    write(workspace, {"cart.py": "", "notes.md": ""})
    with pytest.raises(Refusal):
        promote(home, "write_file", workspace / "cart.py", force=True)
    assert promote(home, "write_file", workspace / "notes.md", force=True).change.rung == "trust"


def test_even_force_trusts_no_commands_code_or_hermes_home(home, workspace):
    for tool in ("terminal", "execute_code", "send_message", "memory", "mcp__files__touch", "write_file_to_disk"):
        with pytest.raises(Refusal, match="stays at held for approval"):
            promote(home, tool, workspace, force=True)
    (workspace / "link").symlink_to(home)
    for path in ("/", home.parent, home, home / "plugin-data", workspace / "link", workspace / "absent", "~/.config"):
        with pytest.raises(Refusal, match="cannot cover"):
            promote(home, "write_file", workspace, path, force=True)
    with pytest.raises(Refusal, match="named paths"):
        promote(home, "write_file", force=True)
    with pytest.raises(PlannerError, match="at most 30d"):
        promote(home, "write_file", workspace, lifetime_s=31 * 86_400, force=True)
    assert WriteQueue(home).rungs.all() == {}
