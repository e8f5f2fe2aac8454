"""Four real Hermes processes with three MCP servers each, unshared and then shared: memory, and time per call."""

import asyncio
import json
import queue
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
import psutil
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from hermes_planner.evals.rig.model import Body, Reply, ScriptedModel
from hermes_planner.evals.rig.scratch import ScratchHermes

PROCESSES = 4
SERVERS = ("first", "second", "third")
CALLS_EACH = 12
PAIRS = 200

# Hermes times each tool call itself. This plugin writes the figure down.
_STOPWATCH = """
import pathlib

def register(ctx):
    def note(duration_ms, result, **_):
        with pathlib.Path(__file__).with_name("calls").open("a") as calls:
            print(duration_ms if "echoed" in result else "failed", file=calls)
    ctx.register_hook("post_tool_call", note)
"""


class _Conversations:
    """The model's script. Conversations take turns at their calls, and then stay open to be weighed."""

    def __init__(self) -> None:
        self.done: queue.Queue[None] = queue.Queue()
        self.weighed = threading.Event()
        self._all_started = threading.Barrier(PROCESSES, timeout=170)
        self._turn = threading.Lock()

    def __call__(self, request: Body) -> Reply:
        made = sum(message["role"] == "tool" for message in request["messages"])
        if made == 0:
            self._all_started.wait()
            self._turn.acquire()
        if made < CALLS_EACH:
            return Reply(calls=((f"mcp__{SERVERS[made % len(SERVERS)]}__echo", {"text": str(made)}),))
        self._turn.release()
        self.done.put(None)
        self.weighed.wait()
        return Reply("Done.")


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        hermes = _set_up(Path(folder), model.url)
        unshared = _run(hermes, model)
        try:
            _mcp(hermes, "share", *SERVERS, "--apply")
            shared = _run(hermes, model)
            entry = json.loads((hermes.home / "config.yaml").read_text())["mcp_servers"][SERVERS[0]]
            added = asyncio.run(_added_ms_in_pairs(entry))
        finally:
            _mcp(hermes, "unshare", "--apply")
    return {
        "unshared": unshared,
        "shared": shared,
        "memory_saved_percent": round(100 * (1 - shared["mcp_mb"] / unshared["mcp_mb"]), 1),
        "added_ms_per_call": round(added, 1),
    }


async def _added_ms_in_pairs(entry: dict[str, Any]) -> float:
    """Hermes's two runs are a minute apart, and load moves its figures more than the proxy does. Pairs cancel that."""
    async with (
        stdio_client(StdioServerParameters(command=entry["shared_command"], args=entry["args"])) as pipes,
        ClientSession(*pipes) as direct,
        httpx.AsyncClient(headers=entry["headers"], trust_env=False, timeout=60) as web,
        streamable_http_client(entry["url"], http_client=web) as (incoming, outgoing, _),
        ClientSession(incoming, outgoing) as proxied,
    ):
        await direct.initialize()
        await proxied.initialize()
        return statistics.mean([await _call_ms(proxied) - await _call_ms(direct) for _ in range(PAIRS)])


async def _call_ms(session: ClientSession) -> float:
    started = time.perf_counter()
    if (await session.call_tool("echo", {"text": "hello"})).isError:
        raise RuntimeError("a call failed")
    return 1000 * (time.perf_counter() - started)


def _set_up(folder: Path, model_url: str) -> ScratchHermes:
    hermes = ScratchHermes(folder, model_url)
    script = str(Path(__file__).with_name("proxy_server.py"))
    hermes.configure(
        mcp_servers={name: {"command": sys.executable, "args": ["-P", script, name]} for name in SERVERS},
        mcp_discovery_timeout=120,
        plugins={"enabled": ["stopwatch"]},
    )
    plugin = hermes.home / "plugins" / "stopwatch"
    plugin.mkdir(parents=True)
    (plugin / "plugin.yaml").write_text("name: stopwatch\n")
    (plugin / "__init__.py").write_text(_STOPWATCH)
    return hermes


def _run(hermes: ScratchHermes, model: ScriptedModel) -> dict[str, Any]:
    model.script = conversations = _Conversations()
    with ExitStack() as stack:
        agents = [_start(hermes, stack) for _ in range(PROCESSES)]
        stack.callback(conversations.weighed.set)
        for _ in agents:
            conversations.done.get(timeout=300)
        record = hermes.data / "proxy.json"
        proxies = [psutil.Process(json.loads(record.read_text())["pid"])] if record.exists() else []
        below = [child for parent in agents + proxies for child in parent.children(recursive=True)]
        memory = {
            "mcp_processes": len(proxies + below),
            "mcp_mb": _megabytes(proxies + below),
            "proxy_mb": _megabytes(proxies),
            "watchdogs_mb": _megabytes([process for process in below if process.children()]),
            "hermes_mb": _megabytes(agents),
        }
        estimate = json.loads(_mcp(hermes, "share", *SERVERS, "--json"))["estimate"]
    calls = hermes.home / "plugins" / "stopwatch" / "calls"
    times = calls.read_text().split()
    calls.unlink()
    if "failed" in times or len(times) != PROCESSES * CALLS_EACH:
        raise RuntimeError(f"not every call was answered: {times}")
    milliseconds = list(map(float, times))
    return memory | {
        "previewed": estimate,
        "call_mean_ms": round(statistics.mean(milliseconds), 1),
        "call_median_ms": statistics.median(milliseconds),
        "call_p95_ms": statistics.quantiles(milliseconds, n=20)[-1],
    }


def _start(hermes: ScratchHermes, stack: ExitStack) -> psutil.Process:
    agent = subprocess.Popen(
        [hermes.executable, "chat", "-Q", "-q", "Call the tools."],
        cwd=hermes.workspace,
        env=hermes.environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    stack.callback(agent.kill)
    stack.callback(agent.wait, 60)
    return psutil.Process(agent.pid)


def _mcp(hermes: ScratchHermes, *arguments: str) -> str:
    command = [sys.executable, "-m", "hermes_planner", "mcp", *arguments]
    return subprocess.check_output(command, cwd=hermes.workspace, env=hermes.environment(), text=True)


def _megabytes(processes: list[psutil.Process]) -> int:
    return round(sum(process.memory_full_info().pss for process in processes) / 2**20)


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
