import os
import re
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


NEWEST = "earlier lines are the newest from a search of this file for words such as error, fatal and panic"


def end_of(workspace, content, lines=None, errors=True):
    path = str(write(workspace, {"a.log": content}) / "a.log")
    return logs.log_end(path, Access(Scope(), "/", "", (), time.monotonic() + 60), lines, errors)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip])
def test_the_end_and_the_newest_errors_with_their_span(workspace, saved):
    noise = "2026-03-02 08:00:00 INFO 0 failed, errors=0, GET /error.html\n"
    found = end_of(workspace, saved(log_lines(10) + TRACEBACK + log_lines(9_000) + noise + log_lines(2, 61)), lines=2)
    assert found.text == f"[Earlier errors]\n{TRACEBACK}[The end of the log]\n{log_lines(2, 61).rstrip()}"
    assert found.note.startswith("the last 2 lines of ")
    assert found.note.endswith(", 2026-03-02 08:01:01 to 2026-03-02 08:01:02; " + NEWEST)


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
    assert "of 5.0 GiB" in found.note and found.note.endswith(
        "a search of the last 128 KiB for words such as error, fatal and panic matched no earlier line, "
        "which rules nothing out"
    )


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
        *["\x1b[1;31mERROR\x1b[0m no database", "[\x1b[31merror\x1b[39m] gone", '{"level":50,"msg":"gone"}'],
        *['{"level":30,"err":{"code":7}}', "thread 'main' panicked at a.rs:3", "Segmentation fault"],
        *["java.sql.SQLException: gone", "OSError: gone", "[FTL] gone", '{"log":"7\\terror\\tgone"}', '{"s":"F"}'],
        *['{"level":"info","status":502}', "E1230 07:59:59.1  7 a.go:9] gone", "F20260302 07:59:59.1 7 a.cc:9] gone"],
    ],
)
def test_errors_are_found_as_common_programs_write_them(workspace, line):
    noise = '2026-03-02 08:00:00 INFO "GET /ERROR.html HTTP/1.1" 200 502, stderr quiet, 0 FAILED\n'
    found = end_of(workspace, f"2026-03-02 07:59:59 {line}\n{noise}{log_lines(200)}")
    assert found.text.startswith(f"[Earlier errors]\n2026-03-02 07:59:59 {line}\n[The end")


BAR = "".join(f"\r{n % 100}% [=====>    ]" for n in range(9_000))
JAVA = "\tat shop.Till.ring(Till.java:7)\n"
GO = "main.ring(0x1)\n\t/shop/till.go:7 +0x1d\n"
BURIED = {
    "after a progress bar": (f"{BAR}\rERROR no paper\n", "ERROR no paper"),
    "between two bars": (f"{BAR[:900]}\rERROR no paper{BAR}\n", "ERROR no paper"),
    "late in a long line": (f"{'sold, ' * 300}ERROR no paper\n", "ERROR no paper"),
    "beside a NUL": ("2026-03-02 07:59:59 ERROR no\0 paper\n", "ERROR no[cut] paper"),
    "after a hole": ("\0" * 300_000 + "2026-03-02 07:59:59 ERROR no paper\n", "ERROR no paper"),
    "java": (f"a.ShopException: shut\n{JAVA * 30}Caused by: a.Jam: no paper\n{JAVA * 30}", "a.Jam: no paper\n\tat"),
    "java's first line": (f"2026-03-02 07:59:59 ERROR\na.ShopException: no paper\n{JAVA * 300}", "no paper\n\tat"),
    "java, far down": (f"a.ShopException: shut\n{JAVA * 130}Caused by: a.IOException: no paper\n{JAVA}", "no paper"),
    "glog": ("E0302 07:59:59.000001      12 till.go:7] no paper\n", "no paper"),
    "dotnet": ("fail: Shop.Till[0]\n      no paper\n", "no paper"),
    "go": (f"panic: no paper\n\ngoroutine 1 [running]:\n{GO * 30}", "no paper\n\ngoroutine 1 [running]:\nmain.ring"),
}


@pytest.mark.parametrize("is_timed", [True, False])
@pytest.mark.parametrize("later", [0, 200])
@pytest.mark.parametrize(("entry", "cause"), BURIED.values(), ids=BURIED)
def test_the_cause_is_given_wherever_it_stands_in_its_entry(workspace, entry, cause, later, is_timed):
    content = log_lines(50) + entry + log_lines(later)
    assert cause in end_of(workspace, content if is_timed else re.sub(r"2026\S+ \S+ ", "", content)).text


def test_an_error_that_cannot_be_shown_is_not_denied(workspace):
    found = end_of(workspace, b"2026-03-02 07:59:59 ERROR caf\xe9\n" + log_lines(200).encode())
    assert found.note.endswith(f"{NEWEST}; left out: lines that are not UTF-8")


@pytest.mark.parametrize("request_", ["what does the bot log say?", "any errors in bot.log?", "check bot.log"])
@pytest.mark.parametrize("earlier", ["bot.log.1", "bot.log.2026-03-01", "bot__2026-03-01_00-00-00.log"])
def test_a_log_that_has_just_been_rotated_comes_with_the_end_of_its_earlier_part(workspace, request_, earlier):
    write(workspace, {earlier: log_lines(900) + TRACEBACK, "bot.log": log_lines(1)})
    briefing = asked(workspace, request_)["briefing"]
    assert "KeyError: 7" in briefing and f"earlier lines are in {earlier}" in briefing and "(whole" not in briefing


@pytest.mark.parametrize(
    "request_",
    ["any errors in the logs except bot.log?", "check the logs but skip bot.log", "don't read bot.log, check the logs"],
)
def test_a_log_that_the_request_rules_out_is_not_read(workspace, request_):
    write(workspace, {"bot.log": "ERROR PRIVATE\n", "bot.log.1": "PRIVATE\n", "shop.log": log_lines(900) + TRACEBACK})
    assert "PRIVATE" not in asked(workspace, request_)["briefing"]
    assert "PRIVATE" in asked(workspace, "check the logs")["briefing"]
