import os
import shutil

import psutil
import pytest

from hermes_planner import Layer
from support.files import write
from support.plans import fates, run, task
from support.server import asked, git, repository
from support.waiting import until

VIEWS = [task(view, "git_state", view=view) for view in ("status", "diff", "log", "branch")]


def state_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_diff_is_gits_own_without_credentials_secrets_or_what_is_too_long(workspace, snapshot):
    key = "".join(f"{letter * 64}\n" for letter in "ABCDEFGHIJ")
    files = {
        "shop.py": "price = 12\n",
        "a b é.md": "one\n",
        "old.md": "moved\n",
        "gone.md": "gone\n",
        "deploy.txt": key,
    }
    repository(workspace, files | {".env": "A=1\n", "app.ini": "\n", "big.txt": "\n", "secrets.yaml": "PRIVATE\n"})
    changed = {"shop.py": "price = 14\n", "a b é.md": "two\n", "new.md": "", "deploy.txt": key.replace("E", "Z")}
    write(workspace, changed | {".env": "A=PRIVATE\n", "app.ini": "password = PRIVATE9\n", "big.txt": "x\n" * 500_000})
    (workspace / "gone.md").unlink()
    git(workspace, "add", "shop.py")
    git(workspace, "mv", "old.md", "renamed.md")
    git(workspace, "mv", "secrets.yaml", "harmless.yaml")
    before = state_of(workspace)
    briefing = asked(workspace, "write me a commit message")["briefing"]
    assert "PRIVATE" not in briefing and briefing.partition("\n")[2] == snapshot
    assert state_of(workspace) == before


def test_a_repositorys_config_hooks_and_filters_run_nothing(workspace, tmp_path):
    repository(
        workspace, {"shop.py": "price = 12\n", "a.enc": "1\n", ".gitattributes": "*.enc filter=x\n*.py diff=x\n"}
    )
    script = write(workspace / ".git/hooks", {"post-index-change": f"#!/bin/sh\ntouch {tmp_path}/ran\necho RAN\n"})
    (script := script / "post-index-change").chmod(0o755)
    settings = "core.fsmonitor core.pager diff.external diff.x.textconv diff.x.command filter.x.clean gpg.program"
    for setting in settings.split():
        git(workspace, "config", setting, str(script))
    git(workspace, "config", "log.showSignature", "true")
    write(workspace, {"shop.py": "price = 14\n", "a.enc": "2\n"})
    plan = run(workspace, *VIEWS)
    assert [state for state, _ in fates(plan)] == ["done"] * 4
    assert all(text in plan["briefing"] for text in ("+price = 14", "through a filter", "Open the shop", "* glazing"))
    assert "RAN" not in plan["briefing"] and not (tmp_path / "ran").exists()


def test_the_users_own_config_counts_and_a_folder_shows_only_itself(home, workspace, tmp_path):
    own = {".gitconfig": "[include]\npath = .more\n", ".more": "[core]\nexcludesFile = ~/.skip\n", ".skip": "*.tmp\n"}
    write(home.parent, own)
    repository(workspace, {"web/a.py": "1\n", "other.py": "1\n"})
    git(workspace, "worktree", "add", "-q", tmp_path / "linked")
    write(tmp_path / "linked", {"web/a.py": "2\n", "web/b.tmp": "", "other.py": "PRIVATE\n"})
    briefing = asked(tmp_path / "linked/web", "what did I change?", tilde=str(home.parent))["briefing"]
    assert "(left out: 1 outside the readable folders)\n```\n## linked\n M web/a.py\n```" in briefing
    assert "PRIVATE" not in briefing


@pytest.mark.parametrize("fault", ["no git", "no index", "no objects", "hangs"])
def test_a_fault_of_git_costs_only_its_own_reads(workspace, folder, monkeypatch, fault):
    write(repository(workspace, {"shop.py": "price = 12\n"}), {"shop.py": "price = 14\n"})
    write(folder, {"config.toml": f"deadline_ms = {5_000 if fault == 'hangs' else 30_000}"})
    if fault == "no git":
        monkeypatch.setenv("PATH", str(workspace))
    elif fault == "no objects":
        shutil.rmtree(workspace / ".git/objects")
    elif fault == "no index":
        write(workspace, {".git/index": "damaged"})
    else:
        (workspace / ".git/index").unlink()
        os.mkfifo(workspace / ".git/index")

    def gits():
        return [one for one in psutil.process_iter(["cmdline"]) if str(workspace) in (one.info["cmdline"] or ())]

    with Layer(flags=["SHADOW", "READ"]) as layer:
        turn = layer.begin("Read shop.py. Anything uncommitted?", cwd=workspace)
        assert [one.capability for one in turn.plan.tasks] == ["read_file", "git_state"]
        assert "price = 14" in turn.briefing and "git_state" not in turn.briefing
        until(lambda: not gits())


@pytest.mark.parametrize(
    ("command", "work"),
    [
        (["merge", "--no-commit", "-s", "ours", "other"], "merge"),
        (["-c", "sequence.editor=sed -i s/^pick/edit/", "rebase", "-i", "other"], "rebase"),
        (["bisect", "start"], "bisect"),
    ],
)
def test_unfinished_work_is_never_called_clean(workspace, command, work):
    repository(workspace, {"shop.py": "price = 12\n"})
    git(workspace, "branch", "other")
    for branch in ("other", "glazing"):
        git(workspace, "switch", branch)
        git(write(workspace, {branch: "1\n"}), "add", "-A")
        git(workspace, "commit", "-m", branch)
    git(workspace, *command)
    briefing = asked(workspace, "git status")["briefing"]
    assert f"(a {work} is in progress" in briefing and "nothing to commit" not in briefing


def test_a_git_whose_output_was_cut_off_is_not_left_behind(workspace):
    repository(workspace, {"a.py": "price = 12\n", "z.txt": "a line of a very long file\n" * 100_000})
    write(workspace, {"a.py": "price = 14\n", "z.txt": ""})
    with Layer() as layer:
        briefing = layer.plan("show the diff", cwd=workspace, read=True)["briefing"]
        assert "+price = 14" in briefing and "as long or perhaps secret: z.txt" in briefing
        assert "git" not in [child.name() for child in psutil.Process().children(recursive=True)]


def test_no_diff_is_given_of_a_file_that_the_request_rules_out(workspace):
    write(repository(workspace, {"diary.md": "one\n"}), {"diary.md": "PRIVATE\n"})
    briefing = asked(workspace, "Don't read diary.md. What did I change?")["briefing"]
    assert " M diary.md" in briefing and "PRIVATE" not in briefing
