"""A briefing gives what is there now, in whatever form it is stored or asked for."""

import os
import time
import unicodedata

import pytest

from hermes_planner import Layer
from support.files import write
from support.server import asked


def test_a_file_replaced_by_one_of_the_same_size_and_time_is_read_afresh(workspace):
    path, request = write(workspace, {"price.txt": "12 francs\n"}) / "price.txt", "what does price.txt say?"
    with Layer() as layer:
        first = layer.plan(request, cwd=workspace, read=True)["briefing"]
        history = [{"role": "user", "content": f"{request}\n\n{first}"}, {"role": "assistant", "content": "12"}]
        assert not layer.plan(request, cwd=workspace, read=True, history=history)["briefing"]
        time.sleep(0.02)  # The kernel's clock for files moves in steps.
        before = path.stat()
        path.write_text("14 francs\n")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert "14 francs" in layer.plan(request, cwd=workspace, read=True, history=history)["briefing"]


@pytest.mark.parametrize("typed", ["NFC", "NFD"])
@pytest.mark.parametrize("word", ["등록금", "café"])
def test_a_search_finds_a_word_stored_whole_or_in_parts(workspace, word, typed):
    parts = unicodedata.normalize("NFD", f"안내 é\n{word} 3월")
    write(workspace, {"a.md": f"{word} 2월\n", "b.md": f"{parts}\n"})
    briefing = asked(workspace, f'which files mention "{unicodedata.normalize(typed, word)}"?')["briefing"]
    assert f"a.md:1: {word} 2월\n" in briefing and f"b.md:2: {parts.splitlines()[1]}\n" in briefing


@pytest.mark.parametrize(
    "place",
    [
        *["big.py L912-L940", "big.py L912-940", "big.py (L912–L940)", "big.py, L912 to L940", "big.py:912–940"],
        *["L912-L940 of big.py", "lines L912-L940 in big.py", "big.py#L912C3-L940C9", "big.py lines 912..940"],
        *["big.py from line 912 to line 940", "big.py lines 940-912", "big.py 912번째 줄부터 940번째 줄까지"],
        *["строки 912-940 в big.py", "строки с 912 по 940 в big.py", "big.py lines from 912 to 940"],
        *["big.py 912..940", "big.py 912-940", "`big.py` 912 - 940", "big.py [912..940]", "big.py: 912~940"],
        *["big.py第912到940行", "big.py 的第912行到第940行", "big.py 912-940行", "big.py 第 912 至 940 行"],
    ],
)
def test_a_range_of_lines_is_given_however_it_is_written(workspace, place):
    write(workspace, {"big.py": "".join(f"value_{n} = {n}\n" for n in range(1, 3001))})
    assert "(lines 912-940 of 3000," in asked(workspace, f"Explain {place}")["briefing"]


def test_a_line_number_may_have_a_comma_in_it(workspace):
    write(workspace, {"big.py": "x = 1\n" * 3000})
    assert "(lines 1912-1940 of 3000," in asked(workspace, "Explain big.py lines 1,912-1,940")["briefing"]


def test_two_lines_that_are_far_apart_are_no_range(workspace):
    write(workspace, {"big.py": "x = 1\n" * 3000})
    assert "(lines 80-139 of 3000," in asked(workspace, "Explain line 100 and line 1900 of big.py")["briefing"]


@pytest.mark.parametrize(
    ("request_", "windows"),
    [
        ("big.py 700..720", [(700, 21)]),
        ("big.py第700行是什么意思", [(680, 60)]),
        ("显示big.py前20行", [(1, 20)]),
        ("покажи первые 20 строк big.py", [(1, 20)]),
        ("显示big.py最后20行", []),
        ("покажи последние 20 строк big.py", []),
        ("Show lines 10-20 of sales.csv and lines 700-720 of big.py", [(10, 11), (700, 21)]),
        ("Compare big.py 10..20 with big.py 700..720", [(10, 11), (700, 21)]),
        ("Compare line 700 of big.py with sales.csv", [(680, 60), (None, None)]),
        ("Show lines 10-20 of big.py and sales.csv", [(10, 11), (10, 11)]),
        *[(f"Summarise {words}", [(None, None)]) for words in ("sales.csv 2023-2024", "sales.csv 1-15 March")],
        *[(f"Explain big.py {words}", [(None, None)]) for words in ("2026-03-09", "10-20 seconds", "10-20%")],
        *[(f"Summarise big.py{words}", [(None, None)]) for words in (" 3-5 sentences", ", 3-5 lines", " (2-3 points)")],
        *[(f"Show lines {words} in sales.csv", [(None, None)]) for words in ("with 400 or 500", "from 2023 to 2024")],
        *[(words, [(None, None)]) for words in ("用3到5行总结big.py", "总结big.py，控制在3-5行")],
    ],
)
def test_each_file_gets_the_lines_that_are_asked_of_it_and_other_numbers_are_no_lines(workspace, request_, windows):
    write(workspace, dict.fromkeys(["big.py", "sales.csv"], "x = 1\n" * 3000))
    with Layer() as layer:
        tasks = layer.plan(request_, cwd=workspace)["tasks"]
    reads = [task["arguments"] for task in tasks if task["capability"] == "read_file"]
    assert [(read.get("offset"), read.get("limit")) for read in reads] == windows
