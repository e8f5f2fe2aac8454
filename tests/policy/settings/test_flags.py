import pytest

from hermes_planner.policy.settings.flags import Flags, flags_in_env_file

WRITE = "HERMES_PLANNER_WRITE"
READS = {"HERMES_PLANNER_SHADOW": "1", "HERMES_PLANNER_READ": "1"}
SLIPS = [
    "HERMES_PLANNER_{}: {}",
    "HERMES_PLANNER_{} {}",
    "hermes_planner_{}={}",
    "Hermes-Planner-{} = '{}'",
    "HERMES_PLANER_{}={}",
    "set HERMES_PLANNER_{}={}",
    "set -gx HERMES_PLANNER_{} {}",
    '$env:HERMES_PLANNER_{} = "{}"',
    'Environment="HERMES_PLANNER_{}={}"',
    "  - HERMES_PLANNER_{}={}",
    '"HERMES_PLANNER_{}": "{}",',
    "HERMES_PLANNER_{}＝{}",
    "API_KEY=s3cretHERMES_PLANNER_{}={}",
    "# the last lineHERMES_PLANNER_{}={}",
]


@pytest.mark.parametrize(
    ("values", "in_force", "warnings"),
    [
        ({}, (), 0),
        ({"READ": "1"}, (), 1),
        ({"SHADOW": "1", "BRAIN": "1"}, ("SHADOW",), 1),
        ({"SHADOW": " True ", "READ": "on", "WRITE": "all"}, ("SHADOW", "READ", "WRITE"), 0),
        ({"SHADOW": "0", "READ": "1", "BRAIN": "1"}, (), 2),
        ({"SHADOW": "all"}, (), 1),
    ],
)
def test_an_inner_flag_needs_its_outer_one(values, in_force, warnings):
    flags = Flags({f"HERMES_PLANNER_{name}": value for name, value in values.items()})
    assert (flags.in_force(), len(flags.warnings())) == (in_force, warnings)


@pytest.mark.parametrize(
    "environment",
    [
        {WRITE: "all"},
        {WRITE: '"all"'},
        {WRITE: "'ALL'\r"},
        {WRITE: "“all”"},
        {WRITE: '"all"  # hold writes'},
        {f"\ufeff{WRITE}": "all", WRITE: "1"},
        {f"ï»¿{WRITE}": "all"},
        {WRITE: "all", "HERMES_PLANNER_SHADOW": "0"},
    ],
)
def test_all_arms_the_gate_however_it_is_written_and_opens_nothing(environment):
    flags = Flags(environment)
    assert (flags.gates_all, flags.refusal, flags.in_force(), flags.warnings()) == (True, None, (), [])


def test_a_bom_or_quotes_hide_no_other_flag():
    assert Flags({"\ufeffHERMES_PLANNER_SHADOW": "1", "HERMES_PLANNER_READ": '"1"'}).in_force() == ("SHADOW", "READ")


@pytest.mark.parametrize("environment", [{WRITE: "al"}, {WRITE: "all,1"}, {WRITE: "2"}, {f"{WRITE}S": "all"}])
def test_what_may_have_meant_all_is_a_refusal(environment):
    assert next(iter(environment)) in Flags(environment).refusal


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_narrows_never_widens_and_is_named(slip):
    def flags(name, value, environment):
        content = f"OTHER=s3cret\n{slip.format(name, value)}\n".encode()
        in_hermes, in_a_command = Flags(environment, content), Flags(environment | flags_in_env_file(content))
        assert "s3cret" not in str(flags_in_env_file(content))
        assert len(in_hermes.warnings()) == 1 and in_hermes.warnings() == in_a_command.warnings()
        return in_hermes.gates_all, in_hermes.in_force(), bool(in_hermes.refusal)

    assert flags("WRITE", "all", READS) == (True, ("SHADOW", "READ"), False)
    assert flags("WRITE", "hold", {}) == (False, (), True)
    assert flags("READ", "0", READS) == (False, ("SHADOW",), False)
    assert flags("SHADOW", "1", {}) == (False, (), False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_encoding_reads_the_same(encoding):
    content = f"export HERMES_PLANNER_SHADOW=1\r\n# café\r\n{WRITE}=“all”\r\n".encode(encoding)
    flags = Flags({}, content)
    assert (flags.gates_all, flags.in_force(), flags.warnings()) == (True, ("SHADOW",), [])


@pytest.mark.parametrize(
    "text",
    [
        f"# {WRITE}=all",
        f"#{WRITE}: all",
        f"OLD_{WRITE}=all",
        f"OTHER=1  # {WRITE}=all",
        f"{WRITE}=all\n{WRITE}=0",
        f"{WRITE}=${{MODE}}",
        f"OTHER=${{{WRITE}:-all}}",
        "TRIP_PLANNER_WRITE=all\nHERMES_KANBAN_WRITE=all\nplanner: all",
    ],
)
def test_what_does_not_set_a_flag_leaves_the_layer_off(text):
    flags = Flags({}, text.encode())
    assert (flags.gates_all, flags.refusal, flags.in_force(), flags.warnings()) == (False, None, (), [])


def test_a_line_that_hermes_dropped_still_narrows_what_the_shell_set():
    flags = Flags(READS | {WRITE: "1"}, f"\ufeffexport {WRITE}=all\nHERMES_PLANNER_READ=0".encode())
    assert (flags.gates_all, flags.in_force()) == (True, ("SHADOW",))


def test_all_arms_the_gate_when_it_was_appended_to_another_flag():
    assert Flags({}, f"HERMES_PLANNER_SHADOW=1{WRITE}=all".encode()).gates_all
