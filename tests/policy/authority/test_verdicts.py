import os

import pytest

from hermes_planner import Host, Layer, Ref
from support.files import write
from support.plans import fates, run, task


def verdicts(plan):
    return [(task["verdict"], task["reason"]) for task in plan["tasks"]]


def configure(home, text):
    return write(home / "plugin-data/planner", {"config.toml": text})


@pytest.mark.parametrize(
    "name",
    [".env", ".env.bak-1", "prod.env", "id_ed25519", "tls/server.key", ".git/config", "google_token.json", ".NETRC"],
)
def test_credential_files_are_never_read_listed_or_searched(workspace, name):
    write(workspace, {name: "needle", "notes.md": "needle"})
    plan = run(
        workspace,
        task("a", path=name),
        task("b", "search_files"),
        task("c", "search_files", pattern="needle", target="content"),
    )
    assert verdicts(plan)[0] == ("refuse", "may hold credentials")
    assert "notes.md:1: needle" in plan["briefing"] and name not in plan["briefing"]


def test_no_link_or_dot_dot_leads_out_of_the_roots(workspace, tmp_path):
    write(tmp_path, {"work-other/diary.md": "private", "work/.env": "private", "work/real.md": "public"})
    for link, target in {
        "out.md": "../work-other/diary.md",
        "dir": "../work-other",
        "env.md": ".env",
        "in.md": "real.md",
    }.items():
        (workspace / link).symlink_to(target)
    paths = ["out.md", "dir/diary.md", "../work-other/diary.md", "dir/../work-other/diary.md", "env.md", "in.md"]
    search = task("s", "search_files", pattern="p", target="content")
    plan = run(workspace, *(task(f"t{n}", path=path) for n, path in enumerate(paths)), search)
    assert [verdict for verdict, _ in verdicts(plan)] == ["refuse"] * 5 + ["brief"] * 2
    assert "public" in plan["briefing"] and "private" not in plan["briefing"]


def test_a_credential_file_that_is_a_link_is_refused_by_its_name(workspace):
    write(workspace, {"shared/prod.txt": "private"})
    (workspace / ".netrc").symlink_to("shared/prod.txt")
    assert verdicts(run(workspace, task("a", path=".netrc"))) == [("refuse", "may hold credentials")]


def test_a_reference_is_judged_again_once_it_is_bound(workspace, tmp_path):
    write(tmp_path, {"diary.md": "private"})
    (workspace / "link.md").symlink_to(tmp_path / "diary.md")
    plan = run(workspace, task("s", "search_files", pattern="*.md"), task("r", path=Ref(task="s"), needs=["s"]))
    assert fates(plan)[1] == ("refused", "outside the roots")


@pytest.mark.parametrize("start", ["~", "~/.hermes", "/"])
def test_a_home_is_never_a_root_as_a_whole(home, start):
    user = home.parent
    public = {"todo.md": "open-1", "docs/a.md": "open-2", ".hermes/workspace/w.md": "open-3"}
    hidden = {".bashrc": "closed", ".config/x.md": "closed", ".hermes/config.yaml": "closed"}
    write(user, public | hidden)
    reads = [task(f"t{n}", path=f"~/{name}") for n, name in enumerate(public | hidden)]
    plan = run(start, *reads, task("s", "search_files", pattern="open|closed", target="content", path="~"))
    assert [verdict for verdict, _ in verdicts(plan)] == ["brief"] * 3 + ["refuse"] * 3 + ["brief"]
    assert all(f"\n{text}\n" in plan["briefing"] for text in public.values())
    assert "\nclosed" not in plan["briefing"] and ": closed" not in plan["briefing"]


def test_a_profile_cannot_read_the_main_home(home):
    write(home, {"workspace/main.md": "main", "profiles/work/workspace/own.md": "own"})
    with Layer(home / "profiles/work") as layer:
        briefing = layer.plan(f"Read own.md and {home}/workspace/main.md", cwd=home / "profiles/work", read=True)
    assert "\nown\n" in briefing["briefing"] and "\nmain\n" not in briefing["briefing"]


def test_configured_roots_are_readable_and_the_vault_is_not(home, workspace, tmp_path):
    write(tmp_path, {"shared/a.md": "from a root", "work/vault/note.md": "a note"})
    configure(home, f'roots = ["{tmp_path}/shared"]\n[brain]\nvault = "{workspace}/vault"')
    plan = run(
        workspace, task("a", path=f"{tmp_path}/shared/a.md"), task("b", path="vault/note.md"), task("c", "search_files")
    )
    assert verdicts(plan)[1] == ("refuse", "in the notes vault")
    assert "from a root" in plan["briefing"] and "note" not in plan["briefing"].partition("\n")[2]


def test_what_the_host_refuses_is_neither_read_nor_quoted(workspace):
    write(workspace, {"a.md": "needle one", "b.md": "needle two"})
    host = Host(refusal=lambda path: "the host says no" if os.path.basename(path) == "b.md" else None)
    search = task("s", "search_files", pattern="needle", target="content")
    plan = run(workspace, task("r", path="b.md"), search, host=lambda: host)
    assert verdicts(plan)[0] == ("refuse", "the host says no")
    assert "one" in plan["briefing"] and "two" not in plan["briefing"]


def test_a_read_that_follows_a_write_does_not_run(workspace):
    write(workspace, {"a.md": "before the write"})
    plan = run(workspace, task("w", "patch", effect="write", path="a.md"), task("r", path="a.md", needs=["w"]))
    assert verdicts(plan)[1] == ("shadow", "needs t1, which the layer does not run")
    assert plan["briefing"] == ""


def test_a_rehearsed_read_runs_and_is_dropped_with_all_that_needs_it(workspace):
    write(workspace, {"a.md": "text"})
    tasks = task("s", "search_files"), task("r", path=Ref(task="s"), needs=["s"])
    plan = run(workspace, *tasks, rungs={"search_files": "rehearse"})
    assert [(task["verdict"], task["lifecycle"][-1]) for task in plan["tasks"]] == [("rehearse", "done")] * 2
    assert plan["briefing"] == ""
