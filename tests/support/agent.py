from hermes_planner import Layer
from hermes_planner.execution.storage.home import make_private
from support.surfaces import ANSWER, QUESTION


class Agent:
    """A scripted agent on the real layer."""

    def __init__(self, folder, workspace):
        self.folder, self.workspace = folder, workspace
        self.configure()

    def configure(self, toml=""):
        """No turn is held out by chance, unless the test speaks of that."""
        toml = toml if "holdout" in toml else f"holdout = 0\n{toml}"
        (make_private(self.folder) / "config.toml").write_text(f"deadline_ms = 30000\n{toml}")

    def turns(self, count=1, reads=("budget.md",), *, flags=("SHADOW",), request=QUESTION, **options):
        """It reads `reads` unless it was briefed, and `anyway` in any case. Returns the briefings."""
        anyway, ending = options.pop("anyway", ()), options.pop("ending", "completed")
        host = {"host": options.pop("host")} if "host" in options else {}
        host |= {"platform": options.pop("platform")} if "platform" in options else {}
        briefings = []
        with Layer(flags=flags, **options) as layer:
            for number in range(count):
                turn = layer.begin(request, cwd=self.workspace, session=f"s{number}", turn_id=f"t{number}", **host)
                for call in (*(() if ANSWER in turn.briefing else reads), *anyway):
                    turn.saw_model_call(1000)
                    turn.saw_tool_call(*(("read_file", {"path": call}) if isinstance(call, str) else call))
                turn.saw_model_call(1200)
                briefings.append(turn.briefing)
                turn.end(ending)
                layer.flush(already_waited_s=-60)  # Even if the layer has not yet read the long deadline.
        return briefings

    def is_briefed(self):
        return ANSWER in self.turns(flags=("SHADOW", "READ"))[0]
