"""An approved edit does what its preview showed, all of it and no more."""

import subprocess

from hermes_planner.execution.hermes.gate.runner import ready_to_run
from hermes_planner.execution.write.rehearsal import rehearse
from support.files import write
from support.gate import RESUMED, WRITE, decided, writes

PRICES = "rye = 1\nspelt = 2\noat = 3\n"
HERMES_SAYS = "Could not find"


def replaces(path, old, new):
    return "patch", {"path": path, "old_string": old, "new_string": new}


def patches(path, old, new):
    added = new.replace("\n", "\n+")
    return "patch", {"mode": "patch", "patch": f"*** Update File: {path}\n-{old}\n+{added}\n"}


def approve(live, action):
    return decided(live.queue, live.queue.actions.find(action["id"]), runner=ready_to_run).state


def test_held_edits_to_different_lines_all_apply_even_when_approved_at_once(live):
    write(live.workspace, {"three.txt": PRICES})
    edits = [replaces("three.txt", "rye = 1", "rye = 7"), patches("three.txt", "spelt = 2", "spelt = 8")]
    actions = live.hold([*edits, replaces("three.txt", "oat = 3", "oat = 9\nrice = 4")])
    racing = [subprocess.Popen(live.command("queue", "approve", each["id"]), **live.options()) for each in actions]
    assert [process.wait() for process in racing] == [0, 0, 0]
    assert (live.workspace / "three.txt").read_text() == "rye = 7\nspelt = 8\noat = 9\nrice = 4\n"


def test_an_edit_that_would_now_do_something_else_or_follows_a_persons_change_is_stale(live):
    file = write(live.workspace, {"clash.txt": PRICES}) / "clash.txt"
    first, same_line, whole_file, last = live.hold(
        [
            replaces("clash.txt", "rye = 1\nspelt = 2\noat = 3", "rye = 7\nspelt = 2\noat = 3"),
            replaces("clash.txt", "rye = 1\nspelt = 2\noat = 3", "rye = 5\nspelt = 2\noat = 3"),
            writes("clash.txt", PRICES.replace("2", "8")),
            replaces("clash.txt", "oat = 3", "oat = 9"),
        ]
    )
    assert [approve(live, action) for action in (first, same_line, whole_file)] == ["done", "stale", "stale"]
    file.write_text(file.read_text() + "# mine\n")
    assert approve(live, last) == "stale"
    assert file.read_text() == "rye = 7\nspelt = 2\noat = 3\n# mine\n"


def test_an_order_with_an_edit_left_undone_is_not_completed_until_it_is_made_up_for(stage):
    for redo, state, left in (((), "stale", "rye = 7\n"), ((writes("p.txt", "rye = 5\n"),), "completed", "rye = 5\n")):
        write(stage.workspace, {"p.txt": "rye = 1\n"})
        stage.on(RESUMED, *redo)
        stage.json("run", stage.prompt([writes("p.txt", "rye = 7\n"), writes("p.txt", "rye = 5\n")]), flags=WRITE)
        first, second = stage.json("queue")
        stage.json("queue", "approve", first["id"])
        order = stage.json("queue", "approve", second["id"], status=1)["resumed"]
        if redo:
            stage.on(RESUMED)
            order = stage.json("queue", "approve", stage.json("queue")[0]["id"])["resumed"]
        assert (order["state"], second["id"] in order["reason"], stage.files()["p.txt"]) == (state, not redo, left)


def test_a_patch_that_would_change_other_lines_is_refused_with_the_cause(live, whole):
    cases = [
        (replaces, "rye = 1\nowner = José\n".encode("cp1252"), "is not UTF-8"),
        (patches, "rye = 1\nowner = José\n".encode("cp1252"), "is not UTF-8"),
        (replaces, "rye = 1\n".encode("utf-16"), "is not UTF-8"),
        (replaces, b"rye = 1\nb\r\nc\n", "line ends"),
        (patches, b"rye = 1\r\nb\nc\n", "line ends"),
        (replaces, b"rye = 1\n10%\r20%\n", "line ends"),
        (patches, b"rye = 1\nbell = \x07\n", "control characters"),
        (replaces, b"rye = 1\n" + b"x\n" * 600_000, "at most 1 MiB"),
        (replaces, b"barley = 22\n", HERMES_SAYS),
    ]
    folder = write(live.workspace.with_name("odd"), {f"{n}.txt": content for n, (_, content, _) in enumerate(cases)})
    calls = [edit(f"{folder}/{n}.txt", "rye = 1", "rye = 2") for n, (edit, _, _) in enumerate(cases)]
    assert live.hold(calls) == []
    for n, ((_, content, cause), said) in enumerate(zip(cases, live.results(), strict=True)):
        assert cause in said, n
        whole(said.partition(HERMES_SAYS)[0])
        assert (folder / f"{n}.txt").read_bytes() == content
    receipts = [r for r in live.hermes.receipts() if str(folder) in str(r.get("summary"))]
    assert [(r["decision"], r["outcome"]) for r in receipts] == [("refuse", "refused")] * len(cases)


def test_hermes_leaves_the_very_bytes_that_were_rehearsed(live):
    forms = [b"a\r\nrye = 1\r\nb\r\n", b"a\nrye = 1\nb", "é\n  rye = 1\n\x0c\u2028b\n".encode(), b"rye = 1"]
    forms += [b"\xef\xbb\xbfrye = 1\r\nb\r\n"]
    edits = [replaces, patches, lambda path, _, new: writes(path, f"{new}\n")]
    cases = [(edit, form) for edit in edits for form in forms]
    cases += [(replaces, b"rye = 1\n\x07\x1b]0;t\x07\n"), (patches, b"rye = 1\n10%\r20%\n")]
    folder = write(live.workspace.with_name("forms"), {f"{n}.txt": form for n, (_, form) in enumerate(cases)})
    calls = [edit(f"{folder}/{n}.txt", "rye = 1", "rye = 2\noat = 3") for n, (edit, _) in enumerate(cases)]
    rehearsed = {path: text for call in calls for path, text in rehearse(str, *call).after.items()}
    assert len(rehearsed) == len(cases)
    run = "from tools import file_tools\nfrom tools.registry import registry\n"
    run += f"for call in {calls!r}: registry.dispatch(*call)"
    subprocess.run([live.command()[0], "-c", run], check=True, **live.options())
    assert {str(path): path.read_bytes().decode("utf-8-sig") for path in folder.iterdir()} == rehearsed


def test_a_preview_shows_line_ends_that_change_and_content_that_it_cannot_show(live, whole):
    files = {"ends.txt": b"a\nb\r\n", "last.txt": b"a\n", "old.txt": "José\n".encode("cp1252")}
    folder = write(live.workspace.with_name("shown"), files)
    contents = {"ends.txt": "a\nb\n", "last.txt": "a", "old.txt": "Jose\n"}
    ends, last, old = live.hold([writes(folder / name, content) for name, content in contents.items()])
    assert ends["preview"].endswith("\n-a\n+a\r\n b\r")
    whole(last["preview"])
    whole(old["preview"])
    assert old["risk"] == "destructive"
