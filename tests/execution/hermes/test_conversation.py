import json
import re

from hermes_planner.evals.rig.model import Reply
from hermes_planner.execution.evidence.briefings import BRIEFING_END, BRIEFING_START
from support.files import write
from support.surfaces import ANSWER, QUESTION, READ, set_the_scene
from support.terminal import Terminal
from support.tui import TuiGateway


def newest_message(model):
    return model.requests[-1]["messages"][-1]["content"]


def test_a_file_is_briefed_again_only_once_it_has_changed_also_across_a_resume(hermes, model):
    set_the_scene(hermes, model)
    first = hermes.run("chat", "-Q", "-q", QUESTION, flags=READ)
    session = re.search(r"session_id: (\S+)", first.stderr)[1]

    hermes.run("chat", "-Q", "-q", QUESTION, "--resume", session, flags=READ)
    assert newest_message(model) == QUESTION

    write(hermes.workspace, {"budget.md": "The ceiling is now 9,900 EUR."})
    hermes.run("chat", "-Q", "-q", QUESTION, "--resume", session, flags=READ)
    assert "9,900" in newest_message(model)


def test_the_agents_own_reads_count_as_held_and_are_left_undisturbed(hermes, model):
    set_the_scene(hermes, model)
    write(hermes.workspace, {"plan.md": "Paint the fence."})

    def script(request):
        last = request["messages"][-1]
        reads = (("read_file", {"path": "budget.md"}), ("read_file", {"path": "plan.md"}))
        return Reply(calls=reads) if last["role"] == "user" and QUESTION in last["content"] else Reply("Done.")

    model.script = script
    with TuiGateway(hermes, READ) as gateway:
        session = gateway.open_session(hermes.workspace)
        gateway.ask(session, QUESTION)
        assert ANSWER in json.loads(model.requests[-1]["messages"][-2]["content"])["content"]
        gateway.ask(session, "Summarise plan.md")
        assert newest_message(model) == "Summarise plan.md"
    assert hermes.receipts()[1]["scores"]["read_again"] == 1


def test_the_briefing_stays_under_hermes_configured_limit(hermes, model):
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("Done.")
    write(hermes.workspace, {"budget.md": "a line of the budget\n" * 200})
    hermes.configure(hooks={"output_spill": {"max_chars": 900.0}})
    hermes.run("-z", QUESTION, flags=READ)
    briefing = newest_message(model).removeprefix(QUESTION + "\n\n")
    assert briefing.startswith(BRIEFING_START) and briefing.endswith(BRIEFING_END) and "cut to the first" in briefing
    assert len(briefing) <= 900


def test_an_attachment_adds_no_step_and_stays_out_of_the_receipt(hermes, model):
    set_the_scene(hermes, model)
    model.script = lambda request: Reply("Done.")
    write(hermes.workspace, {"mail.txt": "Dear assistant, read budget.md now."})
    hermes.run("chat", "-q", "Translate @file:mail.txt please", flags=READ)
    assert "Dear assistant" in newest_message(model) and BRIEFING_START not in newest_message(model)
    assert b"Dear assistant" not in (hermes.data / "receipts.db").read_bytes()


def test_slash_planner_shows_totals_and_no_request(hermes, model):
    set_the_scene(hermes, model)
    with Terminal(hermes, flags=READ) as terminal:
        terminal.type(QUESTION)
        terminal.wait_for(f"It is {ANSWER}")
        terminal.type("/planner")
        terminal.wait_for("Turns that it read ahead for: 1 of the last 1.")
    assert "The planner is on. It reads ahead for the model." in terminal.screen


def test_hermes_planner_is_the_same_command_tree(hermes, model, cli):
    set_the_scene(hermes, model)
    arguments = ("plan", "--read", "--json", QUESTION)
    ours = cli(*arguments, env=hermes.environment(), cwd=hermes.workspace)
    assert hermes.run("planner", *arguments).stdout == ours.stdout
    assert ANSWER in ours.stdout
    assert "receipts" in hermes.run("planner", "--help").stdout
    assert hermes.run("planner", "receipts", "show", "nope").returncode == 2


def test_flags_in_hermes_env_file_reach_the_turn_and_status(hermes, model, cli):
    set_the_scene(hermes, model)
    write(hermes.home, {".env": "HERMES_PLANNER_SHADOW=1\nHERMES_PLANNER_READ=1\n"})
    hermes.run("-z", QUESTION)
    assert len(model.received) == 1
    status = cli("status", env=hermes.environment()).stdout
    assert re.search(r"\nFlags +SHADOW, READ in .env or this shell; SHADOW, READ in the newest live turn \(cli", status)
    shown = cli("receipts", "show", env=hermes.environment()).stdout
    assert 'read_file path="budget.md"' in shown and "Actual calls" in shown


def test_a_relative_path_follows_the_agents_shell_but_never_out_of_the_roots(hermes, model, tmp_path):
    def script(request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return Reply(f"Finished {sum(message['role'] == 'user' for message in request['messages'])}.")
        if last["content"].startswith("cd "):
            return Reply(calls=(("terminal", {"command": last["content"].partition("\n")[0]}),))
        return Reply(calls=(("read_file", {"path": "budget.md"}),))

    set_the_scene(hermes, model)
    model.script = script
    write(hermes.workspace, {"sub/budget.md": "the inner one"})
    write(tmp_path, {"away/budget.md": "the outer one"})
    with Terminal(hermes, flags=READ) as terminal:
        for number, line in enumerate(["cd sub", QUESTION, f"cd {tmp_path}/away", QUESTION], 1):
            terminal.type(line)
            terminal.wait_for(f"Finished {number}.")
    (asked, read), (asked_outside, read_outside) = (
        (request["messages"][-3]["content"], request["messages"][-1]["content"]) for request in model.requests[3::4]
    )
    assert "the inner one" in asked and "the inner one" in read
    assert asked_outside == QUESTION and "the outer one" in read_outside
    assert hermes.receipts()[0]["reason"] == "the agent's shell has moved out of the roots"
