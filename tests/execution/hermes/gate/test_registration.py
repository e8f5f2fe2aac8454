"""The hook lets a call by for the middleware to confine, so the middleware may never be missing."""

import subprocess
import sys

# As in the instant of a reload, when the gate has not yet been put back.
EMPTIED = """
from hermes_cli import middleware, plugins
plugins.discover_plugins()
plugins.get_plugin_manager()._middleware.clear()
guard = lambda args, next_call, **_: "Not that." if "budget" in args["command"] else next_call(args)
plugins.get_plugin_manager()._middleware["tool_execution"] = [guard]
for command in ("ls", "touch made", "cat budget.md"):
    print(middleware.run_tool_execution_middleware("terminal", {"command": command}, lambda args: args["command"]))
"""


def test_a_call_meets_the_gates_middleware_even_while_hermes_has_emptied_its_table(stage, whole):
    """The stand-in for the tool starts no launcher, which the gate must not take for a command that ran."""
    options = stage.gate_all().options()
    read, written, guarded = subprocess.check_output([sys.executable, "-c", EMPTIED], **options).splitlines()
    whole(read)
    whole(written)
    assert guarded == "Not that."  # A later middleware judges the command, and not its launcher.


RAISES = """
from hermes_cli import middleware, plugins
plugins.discover_plugins()
tried = []
def tool(args):
    tried.append(args)
    raise ZeroDivisionError
try:
    middleware.run_tool_execution_middleware("terminal", {"command": "ls"}, tool)
except ZeroDivisionError:
    print(len(tried), tried[0]["command"] == "ls")
"""


def test_what_a_tool_raises_reaches_hermes_and_the_call_is_not_made_again_unconfined(stage):
    assert subprocess.check_output([sys.executable, "-c", RAISES], **stage.gate_all().options()) == "1 False\n"
