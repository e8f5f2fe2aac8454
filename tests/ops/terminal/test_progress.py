import io
import sys

from hermes_planner.ops.terminal.output import progress_bar


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_progress_shows_its_label_as_text_and_only_in_a_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    terminal, pipe = Terminal(), io.StringIO()
    for stream in (terminal, pipe):
        monkeypatch.setattr(sys, "stderr", stream)
        with progress_bar() as show:
            show(0.5, "[/x] \x1b]0;title")
            assert sys.stderr is stream
    assert "50%" in terminal.getvalue() and "[/x] \\x1b]0;title" in terminal.getvalue()
    assert pipe.getvalue() == ""
