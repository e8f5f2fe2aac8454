import pytest

from hermes_planner import PlannerError
from hermes_planner.execution.storage.toml_files import load_settings
from support.files import write


def verdicts(plan):
    return [(task["verdict"], task["reason"]) for task in plan["tasks"]]


def configure(home, text):
    return write(home / "plugin-data/planner", {"config.toml": text})


def test_a_config_saved_on_windows_reads_the_same(home):
    text = 'deadline_ms = 900\n\nroots = ["/srv/café"]\nplatforms = ["Telegram"]\n'
    clean = load_settings(configure(home, text))
    assert load_settings(configure(home, "\ufeff" + text.replace("\n", "\r\n"))) == clean
    assert (clean.deadline_ms, clean.roots, clean.platforms) == (900, ("/srv/café",), ("telegram",))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("deadline = 5", "deadline: unknown key"),
        ("deadline_ms = 0", "greater than or equal to 1"),
        ("deadline_ms = true", "valid integer"),
        ('roots = "/srv"', "roots"),
        ('roots = ["srv"]', "must be an absolute path"),
        ("version = 2", "version"),
        ("roots = [", "config.toml"),
        ("a = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_config_names_its_fault(home, text, problem):
    with pytest.raises(PlannerError, match=problem):
        load_settings(configure(home, text))
