from hermes_planner.ops.terminal.output import table


def test_columns_line_up_with_wide_and_combining_characters():
    assert table([("예산.md", 1), ("cafe\u0301", 2), ("a", 3)], "  ").splitlines() == [
        "  예산.md  1",
        "  cafe\u0301     2",
        "  a        3",
    ]


def test_a_cell_is_never_markup_an_emoji_or_an_escape(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert table([("  [bold]a[/] [/x] :smile:", "\x1b[2J\r\n\\")]) == "  [bold]a[/] [/x] :smile:  \\x1b[2J\\r \\"


def test_a_long_row_stays_whole_on_one_line_in_any_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert table([("a", "word " * 3_000 + "end")]) == "a  " + "word " * 3_000 + "end"


def test_no_rows_give_no_text():
    assert table([]) == ""
