import os
import time

import pytest

from hermes_planner.execution.files import logs
from hermes_planner.execution.sandbox.protocol import Access, Skip
from hermes_planner.policy.authority.scope import Scope
from support.files import write
from support.server import asked, log_lines

TRACEBACK = (
    '2026-03-02 07:59:59 ERROR it broke\nTraceback (most recent call last):\n  File "a.py", line 3\nKeyError: 7\n'
)


def end_of(workspace, content, lines=None, errors=True):
    path = str(write(workspace, {"a.log": content}) / "a.log")
    return logs.log_end(path, Access(Scope(), "/", "", (), time.monotonic() + 60), lines, errors)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip])
def test_the_end_and_the_newest_errors_with_their_span(workspace, saved):
    noise = "2026-03-02 08:00:00 INFO 0 failed, errors=0, GET /error.html\n"
    found = end_of(workspace, saved(log_lines(10) + TRACEBACK + log_lines(9_000) + noise + log_lines(2, 61)), lines=2)
    assert found.text == f"[Earlier errors]\n{TRACEBACK}[The end of the log]\n{log_lines(2, 61).rstrip()}"
    assert found.note.startswith("the last 2 lines of ")
    assert found.note.endswith(", 2026-03-02 08:01:01 to 2026-03-02 08:01:02; newest errors in the whole log")


def test_only_a_log_that_is_given_whole_has_no_note(workspace):
    assert (found := end_of(workspace, TRACEBACK + log_lines(3))).note == ""
    assert found.text + "\n" == TRACEBACK + log_lines(3)


def test_the_end_of_a_huge_log_reads_one_block_and_says_how_far_it_looked(workspace, monkeypatch):
    with open(workspace / "a.log", "w") as file:
        file.seek(5 << 30)
        file.write(log_lines(9_000))
    read, sizes = os.pread, []
    monkeypatch.setattr(os, "pread", lambda file, size, at: sizes.append(size) or read(file, size, at))
    found = logs.log_end(str(workspace / "a.log"), Access(Scope(), "/", "", (), time.monotonic() + 60), None, False)
    assert sizes == [logs.BLOCK_BYTES]
    assert "of 5.0 GiB" in found.note and found.note.endswith("names an error in the last 128 KiB")


def test_a_log_that_is_rotated_meanwhile(workspace, monkeypatch):
    read = os.pread

    def moved(*arguments):
        (workspace / "a.log").rename(workspace / "a.log.1")
        write(workspace, {"a.log": "new\n"})
        return read(*arguments)

    monkeypatch.setattr(os, "pread", moved)
    assert end_of(workspace, "old\n").text == "old"
    monkeypatch.setattr(os, "pread", lambda *arguments: os.truncate(workspace / "a.log", 0) or read(*arguments))
    with pytest.raises(Skip, match="truncated"):
        end_of(workspace, "old\n")


@pytest.mark.parametrize(
    "content", ["", "x" * 300_000, "up\n".encode("utf-16"), "-----BEGIN PRIVATE KEY-----\n" + "A" * 64]
)
def test_what_cannot_be_shown_is_left_to_the_agent(workspace, content):
    with pytest.raises(Skip):
        end_of(workspace, content)


def test_a_line_is_given_as_it_stands_or_left_out_with_a_word(workspace):
    lines = [b"kept one", "caf\xe9".encode("latin-1"), b"password=hunter2hunter2", b"long " * 200, b"kept two"]
    write(workspace, {"a.log": log_lines(400).replace("2026-03-02 ", "").encode() + b"\n".join(lines)})
    briefing = asked(workspace, "tail a.log")["briefing"]
    assert f"kept one\n{'long ' * 80} [cut]\nkept two\n```" in briefing and "hunter2" not in briefing
    assert all(gap in briefing for gap in ("not UTF-8", "long entries are cut", "left out: 1 that"))


@pytest.mark.parametrize(
    "line",
    [
        *["production.ERROR: no database", "-worker-CRITICAL-no database", "worker 0 ERROR no database"],
        *["[emerg] 1#1: bind()", "[ERR] no database", "ERRO[0001] no database", "npm ERR! code 1", "SEVERE: gone"],
        *["level=err no database", "Out of memory", '"GET / HTTP/1.1" 502 157', "ОШИБКА: нет базы", "错误 无法连接"],
    ],
)
def test_errors_are_found_as_common_programs_write_them(workspace, line):
    noise = '2026-03-02 08:00:00 INFO "GET /ERROR.html HTTP/1.1" 200 502, stderr quiet, 0 FAILED\n'
    found = end_of(workspace, f"2026-03-02 07:59:59 {line}\n{noise}{log_lines(200)}")
    assert found.text.startswith(f"[Earlier errors]\n2026-03-02 07:59:59 {line}\n[The end")
