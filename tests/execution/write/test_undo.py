"""What an approved workspace changes is saved, and `undo` puts it back."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from hermes_planner.execution.write import health
from hermes_planner.execution.write.undo import restoring
from hermes_planner.execution.write.undo.journal import Journal
from hermes_planner.execution.write.undo.pruning import prune
from support.files import write
from support.gate import shell, writes
from support.project import git, make_project, state
from support.waiting import until

COMMIT = "git add -A && git -c user.name=T -c user.email=t@example.com commit -qm Next"


def test_every_kind_of_change_is_taken_back(conversation, planner, whole):
    here = write(conversation.folder, {"a/b/deep.bin": b"\0\xff", "file": "f", "folder/x": "x", "caf\udce9\n": "odd"})
    (here / "link").symlink_to("cart.py")
    (here / "empty").mkdir()
    before, approval = state(here), conversation.approve_workspace()
    conversation.call(*writes("new/folders/note.md"))
    for command in (
        "rm -r a untracked.txt ignored.log caf* empty; chmod 700 cart.py; ln -sfn tax.py link; echo 1 >> tax.py",
        "rm file; mkdir file; touch file/inside; mv folder moved; ln -s moved folder",
        COMMIT,
    ):
        assert '"exit_code": 0' in conversation.run(command)
    os.utime(here / "cart.py", (1, 1))
    git(here, "status")  # This rewrites the index.
    assert [listed["task"] for listed in planner("undo", "--json")] == [approval]
    planner("undo", approval, "--apply")
    assert {name: file for name, file in state(here).items() if name in before or ".git/objects/" not in name} == before
    whole(planner("undo", approval, "--apply"))
    whole(conversation.run("touch again"))


def test_what_a_person_changed_is_never_overwritten(conversation, shown, snapshot):
    here, approval = conversation.folder, conversation.approve_workspace()
    conversation.run("echo agent >> cart.py; echo agent >> tax.py; echo agent >> check.py; rm untracked.txt")
    conversation.run("mkdir build; touch build/{1..30}.o")
    write(here, {"tax.py": "between two commands\n", "unrelated.md": "mine\n"})
    conversation.run("echo agent >> tax.py")
    conversation.call(*shell("touch ../outside"), choice="once")
    conversation.call(*shell("touch ../outside"))
    write(here, {"cart.py": "afterwards\n"})
    left = state(here)
    said = [shown("undo", approval), shown("undo", approval, "--apply", status=1)]
    assert state(here) == left
    said.append(shown("undo", approval, "--apply", "--skip-changed"))
    assert re.sub(r"\b[0-9a-f]{16}\b", "ID", "\n".join(said)) == snapshot
    kept = [(here / name).read_text() for name in ("cart.py", "tax.py", "unrelated.md", "untracked.txt")]
    assert kept == ["afterwards\n", "between two commands\nagent\n", "mine\n", "mine\n"]


@pytest.mark.parametrize("command", ["touch made", 'touch "$TMPDIR/made"; tar -C "$TMPDIR" -c . | tar -x'])
def test_a_change_that_a_person_makes_while_a_command_runs_is_theirs(conversation, planner, command):
    approval = conversation.approve_workspace()
    conversation.call(*shell(command), meanwhile=lambda: write(conversation.folder, {"cart.py": "mine\n"}))
    assert [Path(file["path"]).name for file in planner("undo", approval, "--json")["files"]] == ["first.txt", "made"]


def test_what_changed_during_an_unconfined_command_can_be_had_back(conversation, planner):
    approval = conversation.approve_workspace()
    conversation.call(*shell("touch ../outside"), choice="once")
    files = {"cart.py": "mine\n", "node_modules/a/index.js": "installed"}
    conversation.call(*shell("touch ../outside"), meanwhile=lambda: write(conversation.folder, files))
    left = state(conversation.folder)
    undo = planner("undo", approval, "--apply", "--json")["receipt"]
    assert not (conversation.folder / "node_modules").exists()
    planner("undo", undo, "--apply")
    assert state(conversation.folder) == left


def test_an_edit_saved_over_the_agents_own_while_it_ran_comes_back_by_undoing_the_undo(conversation, planner):
    here, before, approval = conversation.folder, state(conversation.folder), conversation.approve_workspace()
    conversation.call(*shell("sed -i s/-/+/ cart.py; rm tax.py"), meanwhile=lambda: write(here, {"cart.py": "mine\n"}))
    left = state(here)
    for expected in (before, left, before):
        approval = planner("undo", approval[:8], "--apply", "--json")["receipt"]
        assert state(here) == expected


def test_a_database_that_a_program_holds_open_is_refused_and_the_program_named(conversation, planner, whole):
    def sql(statements):
        return f"import sqlite3; db = sqlite3.connect('shop.db'); db.executescript('{statements}')"

    here, create = conversation.folder, sql("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 AS price")
    command = [sys.executable, "-c", f"{create}; print(flush=True); input()"]
    with subprocess.Popen(command, cwd=here, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shop:
        shop.stdout.readline()
        approval = conversation.approve_workspace()
        assert '"exit_code": 0' in conversation.run(f'{sys.executable} -c "{sql("UPDATE t SET price = 2")}"')
        left = state(here)
        refusal = planner("undo", approval, "--apply", status=1)
        whole(re.sub(rf"python[\d.]* \(pid {shop.pid}\)", "THE SHOP", refusal))
        assert state(here) == left
        planner("undo", approval, "--apply", "--skip-changed")
        assert state(here) == {name: file for name, file in left.items() if name != "first.txt"}
        shop.communicate("\n")
    with closing(sqlite3.connect(here / "shop.db")) as db:
        assert db.execute("SELECT * FROM t").fetchall() == [(2,)]


def test_a_file_that_a_program_has_mapped_and_closed_is_refused(conversation, planner, whole):
    here, approval = write(conversation.folder, {"counters": bytes(4096)}), conversation.approve_workspace()
    program = "import mmap, os; f = os.open('counters', os.O_RDWR); m = mmap.mmap(f, 0); os.closerange(f, f + 9)"
    command = [sys.executable, "-c", f"{program}; print(flush=True); input()"]
    with subprocess.Popen(command, cwd=here, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as counter:
        counter.stdout.readline()
        conversation.run("printf 2 | dd of=counters conv=notrunc")
        whole(re.sub(rf"\S+ \(pid {counter.pid}\)", "THE COUNTER", planner("undo", approval, "--apply", status=1)))
        counter.communicate("\n")


def test_no_copy_of_a_credential_file_is_kept_whatever_changes_it(conversation, planner, home, whole):
    here = write(conversation.folder, {".env": "A=hunter2\n", "deploy/.env": "A=hunter2\n", "a.pem": "hunter2"})
    approval = conversation.approve_workspace()
    whole(conversation.run("mv deploy moved 2>/dev/null"))
    assert (here / "deploy/.env").exists()
    conversation.call(*writes(".env"), choice="once")
    for _ in range(2):
        conversation.call(*shell("rm a.pem"), choice="once")
    whole(planner("undo", approval, "--apply"))
    assert not [path for path in home.glob("**/undo/**/*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_an_env_file_inside_a_package_is_a_credential_and_the_packages_samples_are_not(
    conversation, planner, folder, whole
):
    package = write(conversation.folder / "node_modules/a", {".env": "A=hunter2\n", "test.pem": "sample"})
    approval = conversation.approve_workspace()
    whole(conversation.run("rm -r node_modules 2>/dev/null"))
    conversation.call(*shell("touch ../outside"), choice="once")
    conversation.call(*shell("touch ../outside"))
    planner("undo", approval, "--apply")
    assert {path.name: path.read_text() for path in package.iterdir()} == {".env": "A=hunter2\n", "test.pem": "sample"}
    assert not [path for path in folder.glob("undo/contents/*") if b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize(
    "command", ["sed -i s/2/3/ .e*", "sed -i.bak s/2/3/ .e*", "mv .e* plain && rm plain", "rm .e*"]
)
def test_an_env_file_inside_a_package_is_neither_edited_nor_copied_by_way_of_a_rename(conversation, folder, command):
    package = write(conversation.folder / "node_modules/a", {".env": "A=hunter2\n"})
    conversation.approve_workspace()
    assert conversation.run(f"cd node_modules/a && {command}").startswith("WAITING")
    assert (package / ".env").read_text() == "A=hunter2\n"
    assert not [path for path in folder.glob("undo/contents/*") if b"hunter2" in path.read_bytes()]


def test_an_env_file_inside_a_package_is_not_copied_before_an_unconfined_command(conversation, folder):
    write(conversation.folder / "node_modules/a", {".env": "A=hunter2\n", "test.pem": "sample"})
    conversation.approve_workspace()
    conversation.call(*shell("touch ../outside"), choice="once")
    conversation.call(*shell("touch ../outside"))
    copies = [path.read_bytes() for path in folder.glob("undo/contents/*")]
    assert b"sample" in copies and b"A=hunter2\n" not in copies


def test_a_package_that_ships_an_env_file_installs_whole_and_that_file_is_then_kept_from_changes(conversation):
    here = write(conversation.folder, {"../package/.env": "A=1\n"})
    subprocess.run(["tar", "-C", "..", "-cf", "a.tar", "package"], cwd=here, check=True)
    conversation.approve_workspace()
    conversation.run("mkdir node_modules && tar -C node_modules -xf a.tar")
    assert conversation.queue.waiting() == []
    conversation.call(*writes("node_modules/package/.env"))
    conversation.run("find node_modules -type f -exec truncate -s0 {} +")
    conversation.run("mv node_modules/package moved")
    assert len(conversation.queue.waiting()) == 3 and (here / "node_modules/package/.env").read_text() == "A=1\n"


def test_a_workspace_keeps_one_copy_of_a_file_and_a_full_store_refuses_the_next(conversation, planner, folder, whole):
    here = write(conversation.folder, {"app.log": bytes(2 << 20)})
    write(folder, {"config.toml": "[writes]\nmax_saved_mb = 3\n"})
    before, approval = state(here), conversation.approve_workspace()
    for line in range(4):
        assert '"exit_code": 0' in conversation.run(f"echo {line} >> app.log")
    assert sum(path.stat().st_size for path in folder.glob("undo/contents/*")) == 2 << 20
    whole(health.report(conversation.home).summary)
    write(here, {"other.log": b"1" * (2 << 20)})
    whole(conversation.run("rm other.log 2>/dev/null"))
    (here / "other.log").unlink()
    conversation.turn = "second"
    whole(conversation.call(*shell("true > /dev/zero"), choice="workspace"))
    planner("undo", approval, "--apply")
    assert state(here) == before
    (problem,) = health.report(conversation.home).problems
    assert f"! {problem}" in planner("status")
    whole(problem)


def test_a_persons_edit_before_the_agents_first_change_is_what_comes_back(conversation, planner):
    approval = conversation.approve_workspace()
    write(conversation.folder, {"cart.py": "mine\n"})
    conversation.run("echo agent >> cart.py")
    planner("undo", approval, "--apply")
    assert (conversation.folder / "cart.py").read_text() == "mine\n"


def test_a_later_commit_keeps_all_of_gits_state_from_being_taken_back(conversation, planner):
    here, approval = conversation.folder, conversation.approve_workspace()
    conversation.run(COMMIT)
    git(here, "commit", "-qm", "Mine", "--allow-empty")
    planner("undo", approval, "--apply", status=1)
    planner("undo", approval, "--apply", "--skip-changed")
    assert git(here, "status", "--short") == " D first.txt\n" and "Mine" in git(here, "log")


def test_a_folder_that_became_a_link_is_not_followed(conversation, planner, tmp_path):
    here = write(conversation.folder, {"docs/a.md": "old\n"})
    approval = conversation.approve_workspace()
    conversation.run("rm docs/a.md")
    (here / "docs").rename(tmp_path / "elsewhere")
    (here / "docs").symlink_to(tmp_path / "elsewhere")
    planner("undo", approval, "--apply", "--skip-changed")
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_a_single_approved_edit_can_be_taken_back_and_a_command_says_that_it_cannot(conversation, planner, whole):
    before = state(conversation.folder)
    conversation.call(*writes("tax.py"), choice="once")
    conversation.call(*shell("true > /dev/zero"), choice="once")
    edit, command = conversation.queue.actions_of("c")
    planner("undo", edit.id[:8], "--apply")
    assert state(conversation.folder) == before
    whole(planner("undo", command.id, "--apply", status=1))


def test_a_kill_in_the_middle_of_a_command_ends_it_and_leaves_the_files_restorable(conversation, planner, whole):
    here, approval = conversation.folder, conversation.approve_workspace()
    if not (hermes := os.fork()):
        try:
            conversation.run("rm cart.py; echo half > tax.py; echo $$ > pid; sleep 600")
        finally:
            os._exit(0)
    command = int(until(lambda: (here / "pid").exists() and (here / "pid").read_text()))
    whole(planner("undo", approval, status=1))
    os.kill(hermes, signal.SIGKILL)
    os.waitpid(hermes, 0)
    log = Path(Journal(conversation.queue).read(conversation.queue.actions_of("c")[-1].id).log)
    until(lambda: b"ended" in log.read_bytes())
    assert not os.path.exists(f"/proc/{command}")
    until(lambda: write(here, {"tax.py": "mine\n"}) and (here / "tax.py").stat().st_ctime_ns > log.stat().st_mtime_ns)
    planner("undo", approval, "--apply", status=1)
    planner("undo", approval, "--apply", "--skip-changed")
    assert git(here, "status", "--short") == " M tax.py\n?? untracked.txt\n"
    shutil.rmtree(log.parent)


def test_an_edit_whose_outcome_was_never_stored_is_taken_back_and_nothing_is_lost(conversation, planner, whole):
    before, approval = state(conversation.folder), conversation.approve_workspace()
    with pytest.raises(SystemExit):
        conversation.call(*writes("tax.py", "whose is this?"), meanwhile=sys.exit)
    undone = planner("undo", approval, "--apply", "--json")
    whole(undone["irreversible"][0]["reason"])
    assert state(conversation.folder) == before
    planner("undo", undone["receipt"], "--apply")
    assert (conversation.folder / "tax.py").read_text() == "whose is this?"


def test_an_undo_that_is_cut_short_can_be_run_again(conversation, planner, monkeypatch):
    before, approval = state(conversation.folder), conversation.approve_workspace()
    conversation.run("rm cart.py tax.py check.py")
    put_back, left = restoring._put_back, [None]
    with monkeypatch.context() as patched:
        patched.setattr(restoring, "_put_back", lambda *file: left.pop() or put_back(*file))
        planner("undo", approval, "--apply", status=2)
    assert (conversation.folder / "cart.py").exists() and not (conversation.folder / "tax.py").exists()
    planner("undo", approval, "--apply")
    assert state(conversation.folder) == before


def test_a_workspace_is_not_approved_if_its_files_cannot_be_saved(conversation, planner, folder, whole):
    write(conversation.folder, {"large.bin": bytes(2 << 20)})
    write(folder, {"config.toml": "[writes]\nmax_saved_mb = 1\n"})
    conversation.call(*writes("a.txt"))
    whole(planner("queue", "approve", conversation.queue.waiting()[0].id, "--workspace", status=1))
    assert not (conversation.folder / "a.txt").exists()
    whole(conversation.call(*writes("a.txt"), choice="workspace"))
    whole(conversation.call(*writes("b.txt")))


@pytest.mark.parametrize("place", ["~", "~/..", "~/.hermes", "~/.hermes/skills", "~/.config/app", "/", "/etc"])
def test_a_home_or_system_folder_is_never_a_workspace(conversation, planner, home, place, whole):
    write(home.parent, {".config/app/a": "", ".hermes/skills/a": ""})
    conversation.folder = Path(place).expanduser().resolve()
    conversation.call("mcp__files__touch", {})
    refusal = planner("queue", "approve", conversation.queue.waiting()[0].id, "--workspace", status=1)
    whole(refusal)
    assert len(conversation.queue.waiting()) == 1


def test_a_chat_that_starts_in_a_home_folder_gets_the_repository_that_it_edits(conversation, home, whole):
    conversation.folder = home.parent
    make_project(home.parent / "shop")
    whole(conversation.call(*shell("cd ~/shop && touch a"), choice="workspace"))
    whole(conversation.call(*writes("shop/tax.py")))
    whole(conversation.run("cd shop && touch made"))
    whole(conversation.run("touch stray 2>/dev/null"))


def test_saved_files_go_when_they_are_old(conversation, planner, folder, whole):
    approval = conversation.approve_workspace()
    conversation.run("rm cart.py")
    prune(Journal(conversation.queue), time.time() + 13 * 86_400)
    assert len(planner("undo", approval, "--json")["files"]) == 2
    prune(Journal(conversation.queue), time.time() + 15 * 86_400)
    whole(planner("undo", approval))
    assert not any((folder / "undo/contents").iterdir())


def test_a_released_queue_is_read_as_it_is_and_migrated_by_the_first_write(conversation, folder):
    write(folder, {"queue.db": (Path(__file__).parents[2] / "formats/authority_0_1_0/queue.db").read_bytes()})
    stored = conversation.queue.actions.where("1")
    assert stored and conversation.queue.active_approvals("c") == []
    conversation.approve_workspace()
    assert conversation.queue.actions.where("owner != 'c'") == stored
    assert sqlite3.connect(folder / "queue.db").execute("PRAGMA user_version").fetchone() == (3,)
