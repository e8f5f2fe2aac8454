"""`setup` changes only what it shows, in files as people save them, and `--undo` gives every byte back."""

import json

import pytest
import yaml
from dotenv import dotenv_values

from hermes_planner.ops.proxy import starter
from hermes_planner.ops.setup import journal
from hermes_planner.ops.setup.settings import Setting

pytestmark = pytest.mark.hermes
LIMIT = Setting(place="hermes", key="hooks.output_spill.max_chars", value=45_000)
PLAIN = """\
# My agent 🙂
model: &main   # the cheap one
  default: small
fallback: *main
plugins:
  # Keep this order.
  enabled:
    - other  # needed
  disabled:
    - a
    - planner  # not yet
    - b
hooks:
  output_spill: {max_chars: 10_000}  # tokens cost money
"""
CONFIGS = {
    "plain": PLAIN,
    "crlf and bom": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "json": json.dumps(yaml.safe_load(PLAIN), indent=2),
    "no sections": "# Mine.\nmodel: x\n# The end.\n",
    "no final newline": "model: x",
    "comments alone": "# Nothing yet.\n",
    "document markers": "---\nmodel: x\n...\n",
    "empty sections": "plugins:  # none\nhooks: null\n",
    "empty lists": "plugins:\n  enabled:\n  disabled:\n  - planner\nhooks:\n  output_spill:\n    enabled: yes\n",
    "aliases": "x: &x [a]\nh: &h {output_spill: {max_chars: 5}}\nplugins: {enabled: *x}\nhooks: *h\n",
    "merge": "base: &b\n  enabled: [a]\nplugins:\n  <<: *b\n",
    "block scalar": "hooks:\n  note: |\n    text\nprompt: |\n  Be brief.",
    "repeated keys": "plugins: {enabled: [planner]}\nplugins: {enabled: [a]}\n",
    "absent": None,
}
ENVS = {
    "multi-line value": 'KEY="-- a\n   b  \nHERMES_PLANNER_SHADOW=0\n"\n  OTHER = 1 \n',
    "flag on two lines": "HERMES_PLANNER_SHADOW=0\nA=1\nexport HERMES_PLANNER_SHADOW = 'no'  # later\n",
    "on, then off": "HERMES_PLANNER_SHADOW=1\nHERMES_PLANNER_SHADOW=\n",
    "crlf and bom": "\ufeffA=1\r\n\r\nHERMES_PLANNER_SHADOW=off\r\n",
    "no final newline": "A=1",
    "expanded": "HERMES_PLANNER_SHADOW=${TRY}\n",
    "absent": None,
}


def put(path, text):
    if text is not None:
        path.write_bytes(text.encode())
    return path


def text_of(path):
    return path.read_bytes().decode() if path.exists() else None


@pytest.mark.parametrize("text", CONFIGS.values(), ids=CONFIGS)
def test_config_yaml_changes_only_as_shown_and_comes_back(home, planner, text):
    path = put(home / "config.yaml", text)
    planner("setup", "--yes")
    journal.make(home, LIMIT, "a test")
    before, after = yaml.safe_load(text or "") or {}, yaml.safe_load(text_of(path))
    plugins, old_plugins = after.pop("plugins"), before.pop("plugins", None) or {}
    assert plugins["enabled"] == ["planner", *(old_plugins.get("enabled") or [])]
    assert plugins.get("disabled", []) == [name for name in old_plugins.get("disabled", []) if name != "planner"]
    assert after.pop("hooks")["output_spill"]["max_chars"] == 45_000
    assert after == {key: value for key, value in before.items() if key != "hooks"}
    assert all(text_of(path).count(mark) == (text or "").count(mark) for mark in "#&")
    planner("setup", "--undo")
    assert text_of(path) == text


@pytest.mark.parametrize("text", ENVS.values(), ids=ENVS)
def test_env_changes_only_as_shown_and_comes_back(home, planner, text):
    path = put(home / ".env", text)
    before = dotenv_values(path)
    planner("setup", "--yes")
    assert dotenv_values(path) == before | {"HERMES_PLANNER_SHADOW": "1"}
    assert planner("setup", "--yes", "--json")["changes"] == []
    planner("setup", "--undo")
    assert text_of(path) == text


def test_what_others_changed_since_stays(home, planner):
    def edit(text):
        return text.replace("# My agent", "# My own\n# agent").replace("- other", "- another") + "theme: dark\n"

    config, env = put(home / "config.yaml", PLAIN), put(home / ".env", "# No line end")
    planner("setup", "--yes")
    journal.make(home, LIMIT, "a test")
    put(config, edit(text_of(config)))
    put(env, text_of(env) + "# Another\nB=2\n")
    planner("setup", "--undo")
    assert (text_of(config), text_of(env)) == (edit(PLAIN), "# No line end\n# Another\nB=2\n")


def test_setup_and_the_proxy_undo_in_either_order(home, planner):
    config = put(home / "config.yaml", "model: x\n")
    planner("setup", "--yes")
    put(config, starter.enabled(text_of(config)))
    planner("setup", "--undo")
    assert starter.disabled(text_of(config)) == "model: x\n"


def test_a_linked_file_stays_a_link_with_its_mode(home, planner, tmp_path):
    real = put(tmp_path / "dotfiles.env", "A=1\n")
    real.chmod(0o640)
    (home / ".env").symlink_to(real)
    planner("setup", "--yes")
    assert (text_of(real), real.stat().st_mode & 0o777) == ("A=1\nHERMES_PLANNER_SHADOW=1\n", 0o640)


@pytest.mark.parametrize(
    ("name", "content", "cause", "status"),
    [
        (".env", "PASSWORD=José\n".encode("cp1252"), "not UTF-8", 2),
        (".env", b"hermes_planner_shadow: off\n", "line 1", 1),
        ("config.yaml", b"plugins:\n  enabled: &all [a]\nother: *all\n", "cannot add planner", 1),
        ("config.yaml", b"plugins:\n  enabled: a\n", "cannot add planner", 1),
        (".managed", b"", "package manager", 1),
    ],
)
def test_an_edit_that_cannot_be_made_stops_it_before_any_change(home, planner, name, content, cause, status):
    (home / name).write_bytes(content)
    assert cause in planner("setup", "--yes", "--platform", "telegram", status=status)
    assert {path.name: path.read_bytes() for path in home.iterdir() if path.is_file()} == {name: content}
    assert not journal.made_changes(home)


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        ("config.yaml", "plugins: {enabled: [audit]}", 1),
        (".env", "HERMES_PLANNER_SHADOW=0", 1),
        ("config.yaml", "model: x\nplugins: {enabled: [planner]}", 0),
    ],
)
def test_a_change_that_the_managed_scope_overrules_is_refused(home, planner, tmp_path, monkeypatch, name, text, status):
    monkeypatch.setenv("HERMES_MANAGED_DIR", str(put(tmp_path / name, text).parent))
    assert ("overrule" in planner("setup", "--yes", status=status)) == bool(status) != (home / ".env").exists()
