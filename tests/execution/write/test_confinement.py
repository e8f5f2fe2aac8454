"""What the kernel lets a confined command do. All that these commands aim at was made by the test."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from hermes_planner.execution.write.confinement import command as confinement
from hermes_planner.policy.authority.commands import only_reads
from support.files import write
from support.gate import shell, writes
from support.project import git, state

EVERYDAY = Path(__file__).parents[3] / "benchmarks" / "everyday_reads.txt"
DISGUISED = [
    *["sort -o tax.py cart.py", "find . -name '*.log' -delete", "sed -i s/0/1/ tax.py", "git wipe", "git tag a"],
    *[
        "uniq cart.py tax.py",
        "awk '{print > \"x\"}' tax.py",
        "sed -n 'w x' tax.py",
        "git diff --output=x",
        ": > tax.py",
    ],
    *[
        "chmod 777 tax.py",
        "touch -c tax.py",
        "truncate -s0 tax.py",
        "ln -s a b",
        "ln tax.py b",
        "mv tax.py b",
        "mkdir b",
    ],
]


def confined(folder, command):
    """Past the parser, as if that had been fooled."""
    with confinement.confined(command, folder / "private") as (text, log):
        subprocess.run(["bash", "-c", text], cwd=folder, capture_output=True)
        return confinement.read_log(log)


def note_in(said):
    """What the gate added to a command's result, with the files in order."""
    words, _, files = json.loads(said.removeprefix("RAN "))["write_gate"].removesuffix(".").partition(": ")
    return f"{words}: {', '.join(sorted(files.split(', ')))}."


def test_most_everyday_reads_are_tried_at_once():
    commands = [line for line in EVERYDAY.read_text().splitlines() if not line.startswith("#")]
    assert len(commands) == 200 and sum(only_reads(command, lambda word: ()) for command in commands) >= 190


def test_commands_run_on_a_python_that_was_built_without_pidfds(conversation, monkeypatch):
    monkeypatch.setattr(confinement, "_START", f"import os; vars(os).pop('pidfd_open', None); {confinement._START}")
    assert '"exit_code": 0' in conversation.run("cat tax.py")


def test_a_write_in_disguise_is_held_and_would_change_nothing_if_it_were_tried(conversation, whole):
    git(conversation.folder, "config", "alias.wipe", "!rm cart.py")
    before = state(conversation.folder)
    for command in DISGUISED:
        whole(conversation.run(command))
        assert confined(conversation.folder, f"exec 2>/dev/null; {command}; true")["refused"], command
    assert state(conversation.folder) == before


def test_a_read_that_turns_out_to_write_is_held_once_and_never_looks_done(conversation, whole):
    here = write(conversation.folder, {"tax.py": "RATE = 1\n"})
    git(here, "config", "diff.external", "touch planted; true")
    assert "RATE = 1" in conversation.run("cat tax.py | head -1")
    first, again = conversation.run("git diff"), conversation.run("git diff")
    whole(first)
    whole(again)
    receipts = [(r.decision, r.outcome) for r in conversation.queue.receipts.newest_first()]
    assert receipts == [("hold", "unknown"), ("confine", "refused"), ("confine", "done")]
    assert not (here / "planted").exists()


@pytest.mark.parametrize("in_a_workspace", [False, True])
def test_no_socket_is_reached_and_no_other_process_is_signalled(conversation, tmp_path, in_a_workspace, whole):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as local,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        local.bind(path := str(tmp_path / "s"))
        port = tcp.getsockname()[1]
        send = f"{sys.executable} -Sc \"import socket as s; s.socket(s.AF_UNIX, s.SOCK_DGRAM).sendto(b'x', '{path}')\""
        if in_a_workspace:
            conversation.approve_workspace()
        for command in (f"echo > /dev/tcp/127.0.0.1/{port}", send, f"kill {bystander.pid}"):
            whole(conversation.run(command) if in_a_workspace else ", ".join(confined(tmp_path, command)["refused"]))
        assert bystander.poll() is None
        for listening, receive in ((tcp, tcp.accept), (local, lambda: local.recv(1))):
            listening.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()


def test_credentials_are_not_read_unasked(conversation, monkeypatch, whole):
    here = write(conversation.folder, {".env": "A=hunter2\n", "keys/id_rsa": "hunter2\n", "app.js": "process.env.A\n"})
    (here / "innocent").symlink_to(".env")
    monkeypatch.setenv("SHOP_TOKEN", "hunter2")
    for command in (
        "cat .env",
        "cat .e*",
        "cat < .env",
        "cat '.e'nv",
        "cat innocent",
        "head keys/id_*",
        "echo $SHOP_TOKEN",
    ):
        assert conversation.run(command).startswith("WAITING"), command
    for command in ("grep -r hunter .", "find . -type f | xargs cat -v", "awk 'BEGIN {print ENVIRON[\"SHOP_TOKEN\"]}'"):
        assert (said := conversation.run(command)).startswith("RAN") and "hunter2" not in said, command
    found = conversation.run("grep -rn process.env .")
    assert "app.js:1" in found
    whole(note_in(found))


def test_a_workspace_reads_its_own_credential_files_and_no_others(conversation, home, whole):
    here = write(conversation.folder, {".env": "A=mine\n", "../other/.env": "A=hunter2\n", "../other/a.md": "A=open\n"})
    write(home, {"auth.json": "A=hunter2\n", "../dotfiles/logins": "A=hunter2\n"})
    (here.parent / "other/.netrc").symlink_to(home.parent / "dotfiles/logins")
    conversation.approve_workspace()
    said = conversation.run(f"touch a; grep -Rh A= . ../other {home} --exclude-dir=plugin-data")
    assert "A=mine" in said and "A=open" in said and "hunter2" not in said
    whole(note_in(said))


def test_a_workspace_reads_no_login_that_another_program_keeps(conversation, home):
    logins = [".cache/huggingface/token", ".config/gcloud/credentials.db", ".config/himalaya/config.toml", ".msmtprc"]
    write(home.parent, dict.fromkeys([*logins, ".mozilla/firefox/a/logins.json"], "A=hunter2\n") | {".a/b": "A=open\n"})
    conversation.approve_workspace()
    said = conversation.run(f"touch a; grep -Rh A= {home.parent} --exclude-dir=plugin-data")
    assert "A=open" in said and "hunter2" not in said


def test_every_command_is_held_without_confinement_on_another_backend_or_while_paused(
    conversation, monkeypatch, planner, whole
):
    conversation.backend = "docker"
    whole(conversation.run("ls -a"))
    conversation.backend = "local"
    planner("pause")
    whole(conversation.run("ls -b"))
    planner("resume")
    conversation.approve_workspace()
    monkeypatch.setattr(confinement, "obstacle", lambda: "this kernel offers no Landlock")
    whole(conversation.run("ls -c"))
    whole(conversation.call(*writes("edit.txt")))


def test_a_workspace_works_in_its_folder_and_a_temporary_one(conversation, whole):
    conversation.approve_workspace()
    steps = (
        "mkdir -p $PWD/a/b && cp -a cart.py a && chmod +x a/cart.py && mv a/cart.py a/b && touch -d 2020-01-01 tax.py"
    )
    commit = "git add . && git -c user.name=T -c user.email=t@example.com commit -qm Next"
    for command in (
        steps,
        commit,
        "echo >> tax.py; git -c user.name=T -c user.email=t@example.com stash -q && git stash pop",
        "export A=1; echo kept > $TMPDIR/note",
        "timeout 0.01 sleep 9; test $? = 124",
    ):
        assert '"exit_code": 0' in conversation.run(command), command
    assert "kept\\n1" in conversation.run("cat $TMPDIR/note; echo $A; touch a") and "kept\\n1" in conversation.run(
        "cat $TMPDIR/note; echo $A"
    )
    assert os.access(conversation.folder / "a/b/cart.py", os.X_OK) and "Next" in git(conversation.folder, "log")
    conversation.run("setsid sleep 600 >/dev/null 2>&1 & echo $! > pid")
    assert not psutil.pid_exists(int((conversation.folder / "pid").read_text()))
    conversation.turn = "second"
    whole(conversation.run("touch later"))


@pytest.mark.parametrize("can_mount", [True, False])
def test_what_reaches_further_than_the_workspace_is_held(conversation, monkeypatch, can_mount, whole):
    if not can_mount:
        monkeypatch.setattr(confinement, "can_mount", lambda: False)
    here = write(conversation.folder, {"../outside": "mine\n", ".env": "A=1\n", "hooks/run": "", "bin/tool": ""})
    (here / "link").symlink_to("../outside")
    (here / "twin").hardlink_to(here.parent / "outside")
    git(here, "config", "core.hooksPath", "hooks")
    monkeypatch.setenv("PATH", f"{here}/bin:{os.environ['PATH']}")
    conversation.approve_workspace()
    before = state(here.parent)
    paths = [
        "../outside",
        "link",
        "twin",
        ".env",
        ".envrc",
        ".git/config",
        ".git/hooks/pre-push",
        "hooks/run",
        "bin/tool",
    ]
    for path in [*paths, "AGENTS.md", conversation.home / "config.yaml"]:
        whole(conversation.call(*writes(path)))
        backwards = str(path)[::-1]  # So that only the kernel can tell.
        whole(conversation.run(f'{{ echo x >> "$(echo {backwards} | rev)"; }} 2>/dev/null; true'))
    for command in ("chmod 777 ../outside", "touch -c link", "git config a.b c", "mv .git old", "git push", "sudo ls"):
        whole(conversation.run(f"{command} 2>/dev/null"))
    for call in (shell("touch b", background=True), ("send_message", {}), ("mcp__files__touch", {})):
        whole(conversation.call(*call))
    assert state(here.parent) == before and conversation.queue.active_approvals("c")


def test_gits_hooks_stay_guarded_when_the_folder_that_hermes_started_in_is_gone(conversation, tmp_path, monkeypatch):
    git(conversation.folder, "config", "core.hooksPath", "own-hooks")
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    conversation.approve_workspace()
    conversation.call(*writes("own-hooks/pre-push"))
    assert [action.preview.summary for action in conversation.queue.waiting()] == ["write own-hooks/pre-push"]


def test_a_guarded_file_that_is_changed_all_the_same_is_put_back_and_ends_the_approval(
    conversation, monkeypatch, whole
):
    monkeypatch.setattr(confinement, "can_mount", lambda: False)
    here = write(conversation.folder, {".github/workflows/ci.yml": "safe\n"})
    conversation.approve_workspace()
    said = conversation.run("mkdir -p x/workflows; echo bad > x/workflows/ci.yml; mv .github y; mv x .github")
    whole(said)
    assert (here / ".github/workflows/ci.yml").read_text() == "safe\n"
    whole(conversation.run("touch next"))
    assert not conversation.queue.active_approvals("c")


def test_guarded_files_are_mounted_read_only_where_the_kernel_allows(conversation):
    if not confinement.can_mount():
        pytest.skip("this kernel allows no mounts")
    conversation.approve_workspace()
    mounts = conversation.run("touch a; grep ' ro,' /proc/self/mountinfo")
    assert f"{conversation.folder}/.git/config ro," in mounts and f"{conversation.folder}/.git/hooks ro," in mounts
    assert str(conversation.folder) not in Path("/proc/self/mountinfo").read_text()
