import json

import pytest
import yaml

from hermes_planner.execution.installed.yaml_text import parse
from hermes_planner.ops.proxy import starter
from hermes_planner.ops.proxy.config_edit import share, unshare
from hermes_planner.ops.proxy.state import ShareSettings
from hermes_planner.planner.errors import PlannerError

SETTINGS = ShareSettings(20001, "t" * 48)
PLAIN = """\
# 내 설정 🙂
model:   {default: x}   # spacing is mine
mcp_servers:
  files:   # my documents
    # pinned on purpose
    command: npx  # from nvm
    args:
    - -y
    - '@scope/files'
    env:
      KEY: ${KEY}
    timeout: 30
    tools: {include: [read]}

  # the other one
  time:
    args: [time]
    command: uvx
flag: off
"""
SAVED = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace("npx  #", "npx\t#").replace("timeout: 30", "timeout:\t30\t"),
    "bom": "\ufeff" + PLAIN,
    "no final newline": PLAIN.removesuffix("\nflag: off\n"),
    "document markers": f"%YAML 1.1\n---\n{PLAIN}...\n",
    "wide indent": PLAIN.replace("  ", "     "),
    "json": json.dumps(yaml.safe_load(PLAIN), indent=2),
    "one line": json.dumps(yaml.safe_load(PLAIN), separators=(",", ":")),
    "flow entries": "mcp_servers:\n  files: {command: a}\n  time: {  args: [x],\n     'command': b, }\n",
    "block scalar": "mcp_servers:\n  files:\n    command: >-\n      a\n\n  time:\n    command: |\n      b\n",
    "alias": "mcp_servers:\n  files: &f\n    command: a\n  time: *f\n",
    "merge": "mcp_servers:\n  files: &f\n    command: a\n  time:\n    <<: *f\n    args: [b]\n",
    "template": "t: &t\n  command: a\nmcp_servers:\n  files: *t\n  time:\n    <<: *t\n    command: b\n",
    "aliased values": "mcp_servers:\n  files: {command: &c a, env: &e {A: b}}\n  time: {command: *c, env: *e}\n",
    "repeated keys": "mcp_servers: {}\nmcp_servers:\n  files:\n    command: a\n    command: b\n  time: {command: c}\n",
}


def shared(text, names=("files", "time")):
    edited, entangled = share(text, list(names), SETTINGS)
    assert entangled == []
    return edited


def servers(text):
    return yaml.load(text, yaml.CSafeLoader)["mcp_servers"]


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_is_shared_and_comes_back_byte_for_byte(text):
    edited = shared(text)
    for name, entry in servers(edited).items():
        assert entry["url"] == f"http://127.0.0.1:20001/hermes-planner/{name}"
        assert entry["headers"] == {"Authorization": "Bearer " + SETTINGS.token}
    assert unshare(edited) == text


def test_sharing_keeps_comments_and_options_in_place():
    added = '    url: "http://127.0.0.1:20001/hermes-planner/files"\n'
    added += f'    headers: {{Authorization: "Bearer {SETTINGS.token}"}}\n'
    expected = PLAIN.replace("    # pinned", added + "    # pinned").replace("command: npx", "shared_command: npx")
    assert shared(PLAIN, ["files"]) == expected


def test_line_ends_and_json_stay_what_they_were():
    assert shared(SAVED["crlf"]) == shared(PLAIN).replace("\n", "\r\n")
    assert json.loads(shared(SAVED["json"])) == yaml.safe_load(shared(PLAIN))


def test_edits_made_while_shared_survive_unsharing():
    def edit(text):
        return text.replace("timeout: 30", "timeout: 5").replace("flag:", "  new:\n    command: x # new\nflag:")

    assert unshare(edit(shared(PLAIN))) == edit(PLAIN)


def test_a_comment_added_to_the_url_survives_unsharing():
    assert "    # why?\n" in unshare(shared(PLAIN).replace('/files"', '/files"  # why?'))


@pytest.mark.parametrize("style", [{}, {"sort_keys": False}, {"default_flow_style": True}])
@pytest.mark.parametrize("text", [PLAIN, SAVED["template"], SAVED["merge"]], ids=["plain", "template", "merge"])
def test_a_file_rewritten_by_another_program_is_still_unshared(text, style):
    assert yaml.safe_load(unshare(yaml.dump(yaml.safe_load(shared(text)), **style))) == yaml.safe_load(text)


def test_a_server_is_not_shared_if_one_that_is_left_out_would_inherit_its_url():
    assert share(SAVED["merge"], ["files"], SETTINGS) == (SAVED["merge"], ["files"])


def test_any_name_makes_one_path_segment():
    text = 'mcp_servers:\n  "a/b #한":\n    command: a\n  7:\n    command: b\n'
    edited = shared(text, ["a/b #한", "7"])
    assert [entry["url"].rpartition("/")[2] for entry in servers(edited).values()] == ["a%2Fb%20%23%ED%95%9C", "7"]
    assert unshare(edited) == text


def test_a_shared_server_without_its_command_is_named_and_not_dropped():
    with pytest.raises(PlannerError, match=r"time in config\.yaml has lost its `shared_command`"):
        unshare(shared(PLAIN).replace("    shared_command: uvx\n", ""))


PLUGINS = {
    "block": "plugins:\n  enabled:\n    - a  # mine\n    - b\n",
    "block, not indented": "plugins:\r\n  enabled:\r\n  - a\r\n",
    "flow": "plugins: {enabled: [a]}\n",
    "empty list": "plugins:\n  enabled: []\n",
    "no list": "plugins:\n  disabled: [a]\n",
    "empty section": "plugins: {}\n",
    "json": json.dumps({"plugins": {"enabled": ["a"]}}, indent=2),
}


@pytest.mark.parametrize("text", (SAVED | PLUGINS).values(), ids=SAVED | PLUGINS)
def test_the_plugin_is_listed_and_the_file_comes_back_byte_for_byte(text):
    edited = starter.enabled(text)
    assert "planner-mcp" in yaml.load(edited, yaml.CSafeLoader)["plugins"]["enabled"]
    assert starter.enabled(edited) == edited and starter.disabled(edited) == text


@pytest.mark.parametrize(
    "text", ["plugins:\na: b\n", "plugins:\n  enabled: null\n", "plugins:\n  enabled:  # none\n", PLAIN]
)
def test_the_plugin_is_listed_in_an_empty_section_and_unlisted_after_a_rewrite(text):
    rewritten = yaml.dump(yaml.safe_load(starter.enabled(text)))
    assert yaml.safe_load(rewritten)["plugins"] == {"enabled": ["planner-mcp"]}
    assert yaml.safe_load(starter.disabled(rewritten))["plugins"] == {"enabled": []}


def test_a_list_of_plugins_that_another_key_shares_is_not_edited():
    with pytest.raises(PlannerError, match="cannot add planner-mcp"):
        starter.enabled("plugins:\n  enabled: &all [a]\nother: *all\n")


def test_bare_words_mean_what_they_mean_to_hermes():
    text = "words: [y, n, yes, off, 'no', 010]\nwords: [y, N, yes, off, 'no', 010]\n"
    assert parse(text) == yaml.safe_load(text)
