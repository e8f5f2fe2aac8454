"""One question, asked through each way of running Hermes."""

from hermes_planner.evals.rig.model import reads_unless_given
from support.files import write
from support.terminal import Terminal
from support.tui import TuiGateway

QUESTION = "What is the ceiling in budget.md?"
ANSWER = "4,200 EUR"
SHADOW = ("SHADOW",)
READ = ("SHADOW", "READ")


def set_the_scene(hermes, model, config=""):
    write(hermes.workspace, {"budget.md": f"# Budget\nThe ceiling is {ANSWER}.\n"})
    model.script = reads_unless_given("budget.md", ANSWER)
    # Other tests share the machine. The default deadline is the benchmark's subject.
    hermes.configure_planner(f"deadline_ms = 30000\n{config}")


def one_shot(hermes, flags):
    return hermes.run("-z", QUESTION, flags=flags).stdout


def single_query(hermes, flags):
    return hermes.run("chat", "-q", QUESTION, flags=flags).stdout


def interactive(hermes, flags):
    with Terminal(hermes, flags=flags) as terminal:
        terminal.type(QUESTION)
        terminal.wait_for(f"It is {ANSWER}")
    return terminal.screen


def tui(hermes, flags):
    with TuiGateway(hermes, flags) as gateway:
        return gateway.ask(gateway.open_session(hermes.workspace), QUESTION)


SURFACES = [one_shot, single_query, interactive, tui]
