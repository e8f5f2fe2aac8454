import json

import pytest

from hermes_planner import Layer
from support.files import write
from support.plans import fates
from support.server import asked, skill

USE = "use the stocktake skill"


def test_a_skill_is_given_whole_as_loaded(home, workspace, tmp_path, snapshot):
    write(
        tmp_path,
        {"kept/SKILL.md": "\ufeff---\r\nname: stocktake\r\n---\r\nRun ${HERMES_SKILL_DIR}/scripts/count.sh\r\n"},
    )
    write(tmp_path, {"kept/scripts/count.sh": ""})
    (home / "skills").mkdir()
    (home / "skills/linked").symlink_to(tmp_path / "kept")
    assert asked(workspace, USE)["briefing"].replace(str(tmp_path), "TMP") == snapshot


@pytest.mark.parametrize(
    "files",
    [
        skill("stocktake", "Count.\n" * 1_420),
        skill("stocktake", "Today is !`date`."),
        skill("stocktake", front="required_environment_variables:\n  - name: SHOP_KEY"),
        skill("stocktake", front="prerequisites: {env_vars: [SHOP_KEY]}"),
        skill("stocktake", front="metadata:\n  hermes:\n    config:\n      - key: shop.path"),
        skill("stocktake", front="platforms: [windows]"),
        skill("stocktake", "password = hunter2hunter2"),
        skill("stocktake") | {"skills/stocktake/SKILL.md": "Another."},
    ],
)
def test_a_skill_that_cannot_be_given_whole_and_as_hermes_would_is_not_given(home, workspace, files):
    write(home, files)
    assert asked(workspace, USE)["briefing"] == ""


def test_a_skill_that_the_conversation_holds_or_that_is_disabled_is_not_planned(home, workspace):
    write(home, skill("stocktake"))
    briefing = asked(workspace, USE)["briefing"]
    call = {"id": "c", "function": {"name": "skill_view", "arguments": '{"name": "shop/stocktake"}'}}

    def viewed(result):
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": result}]

    histories = [
        [{"role": "user", "content": USE, "api_content": f"{USE}\n\n{briefing}"}],
        [{"role": "user", "content": '[IMPORTANT: The user has invoked the "stocktake" skill, indicating…'}],
        [{"role": "user", "content": '[Loaded as part of the "shop" skill bundle.]\n\n---\nname: stocktake\n---'}],
        viewed(json.dumps({"success": True, "name": "stocktake", "content": "Count."})),
    ]
    assert [asked(workspace, USE, history)["tasks"] for history in histories] == [[]] * 4
    assert asked(workspace, USE, disabled_skills=frozenset({"stocktake"}))["briefing"] == ""
    assert asked(workspace, USE, viewed("[compressed]"))["briefing"] == briefing != ""


def test_a_ranked_skill_is_rehearsed_until_its_own_rung_is_raised(home, workspace):
    write(home, skill("stocktake", front="description: >\n  Count mugs\n  and bowls on the shelves.") | skill("plan"))
    request = "how many mugs and bowls are on the shelves?"
    plan = asked(workspace, request)
    assert (plan["tasks"][0]["verdict"], fates(plan), plan["briefing"]) == ("rehearse", [("done", "")], "")
    assert asked(workspace, "I have a plan")["tasks"] == []
    with Layer(rungs={"skill_view:ranked-by-description": "brief"}) as layer:
        assert "Count the mugs." in layer.plan(request, cwd=workspace, read=True)["briefing"]


def test_status_counts_the_skills_that_are_too_long_and_its_setting_brings_them_back(home, workspace, planner):
    write(home, skill("stocktake", "Count.\n" * 1_420) | skill("short") | skill("dated", "!`date`"))
    assert planner("status", "--json")["parts"]["skills"]["summary"] == (
        "3 installed; 1 left to the agent, for secrets, settings or inline shell; 1 too long for Hermes's limit of "
        "10,000 characters for a hook; to brief 1 more: hermes config set hooks.output_spill.max_chars 11000"
    )
    write(home, {"config.yaml": "hooks: {output_spill: {max_chars: 11000}}"})
    assert planner("status", "--json")["parts"]["skills"]["too_long"] == []
    assert planner("plan", USE, "--read", "--json", "--cwd", workspace)["briefing"].count("Count.\n") == 1_420
