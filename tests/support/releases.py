"""What differs between the two releases of Hermes that the tests run on: 0.19.0, and 0.22.2 in .ci/later-hermes."""

from importlib.util import find_spec

import pytest

from hermes_planner.planner.capabilities.tool_names import names_of

IS_LATER = find_spec("hermes_yaml") is not None


def later_only(test):
    return pytest.mark.later(pytest.mark.skipif(not IS_LATER, reason="0.19.0 has no such thing")(test))


def deferred(tool, arguments):
    """A call to a tool that later releases have renamed, or put behind `tool_call`."""
    if IS_LATER:
        return "tool_call", {"calls": [{"name": names_of(tool)[-1], "arguments": arguments}]}
    return tool, arguments


def clarify(question, *choices):
    asked = {"question": question, "choices": list(choices)}
    return "clarify", {"questions": [asked]} if IS_LATER else asked


TODO = deferred("todo", {"todos": [{"id": "1", "content": "Plan it", "status": "pending"}]})
PROCESS = deferred("process", {"action": "kill", "session_id": "none"})
