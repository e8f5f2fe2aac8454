import pytest

from hermes_planner.planner.calls import Call
from hermes_planner.planner.routines.wording import Place, meaning_of

PLACE = Place("/srv", "/srv", "/home/op")


def key(command, **more):
    return meaning_of(Call("terminal", {"command": command, **more}), PLACE).key


@pytest.mark.parametrize(
    "wordings",
    [
        (
            "cd x && ./check.sh",
            "bash /srv/x/check.sh 2>&1",
            "x/check.sh || true",
            'cd "/srv/x"; /bin/bash check.sh; echo "exit: $?"',
            "cd /srv/x\nsh ./check.sh\n",
        ),
        ("python3 ~/poll.py --all", "cd $HOME && python poll.py '--all'", "/home/op/poll.py --all"),
        ("tail -n 5 a.log", "tail -5 /srv/a.log", "cd /tmp && tail -n5 ../srv/a.log"),
        ("./a.sh 2>&1 | grep x", "bash a.sh|grep x"),
    ],
)
def test_wordings_of_one_call_have_one_key(wordings):
    assert len(set(map(key, wordings))) == 1


def test_calls_that_may_do_different_things_never_share_a_key():
    commands = [
        "./a.sh",
        "./a.sh --force",
        "./a.sh; rm b",
        "./a.sh && rm b",
        "./a.sh > b",
        "./a.sh 2>/dev/null",
        "./a.sh &",
        "./a.sh $(rm b)",
        "./a.sh '$HOME'",
        "./a.sh $HOME",
        "./a.sh 'x y'",
        "./a.sh x y",
        "./a.sh '*'",
        "./a.sh *",
        "./a.sh || echo $(rm b) $?",
        "bash -x a.sh",
        "python3 a.sh",
        "sudo ./a.sh",
        "X=1 ./a.sh",
        "cd /other && /srv/a.sh",
        "cd x && ./a.sh",
        "cd x && ./a.sh out/b",
        "x/a.sh out/b",
        "git status",
        "cd x && git status",
    ]
    keys = [*map(key, commands), key("./a.sh", background=True), key("./a.sh", workdir="/other/deeper")]
    assert len(set(keys)) == len(keys)
