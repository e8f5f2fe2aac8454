from hermes_planner.execution.write.records import Job
from support.gate import shell, writes


def test_several_calls_are_approved_by_one_command_which_runs_none_if_an_id_is_wrong(conversation, planner):
    for text in ("One", "Two"):
        conversation.call("memory", {"action": "add", "content": text})
    first, second = (action.id for action in conversation.queue.waiting())
    planner("queue", "approve", first, "nonesuch", status=2)
    approved = planner("queue", "approve", second, first[:8], "--json")
    assert [(a["id"], a["state"]) for a in (approved, *approved["others"])] == [(first, "granted"), (second, "granted")]


def test_what_the_model_and_the_operator_are_told_of_held_calls(conversation, planner, whole):
    whole(conversation.call(*writes("tax.py", "RATE = 5\n")))
    conversation.call("memory", {"action": "add", "content": "One"})
    conversation.job = Job(id="1", name="backup", target="telegram:1")
    whole(conversation.call(*shell("touch saved")))
    whole(planner("queue"))
    edit, memory, command = (action.id for action in conversation.queue.waiting())
    whole(planner("queue", "approve", memory))
    whole(planner("queue", "reject", memory, edit, command, "--reason", "not today"))
    whole(planner("queue", "approve", edit, status=1))
    whole(planner("queue"))
