"""Which servers can be shared without changing what they do, and what that would save."""

import os
import re
import shlex
from statistics import mean

from ...execution.installed.installation import is_managed
from ...planner.errors import PlannerError, Refusal
from ..reaper.scan import Branch, ProcessScan
from . import config_edit, starter
from .config_file import ConfigFile, ServerEntry
from .launch import Launch, resolve
from .state import ShareSettings

_RELATIVE = re.compile(r"(?:^|=)\.\.?(?:/|$)")
_MAY_KEEP_STATE = "it may keep state, which every conversation would see; to share it anyway: `mcp share {} --apply`"
# From the benchmark in docs/figures.md.
_PROXY_BYTES = 25 << 20
_WATCHDOG_BYTES = 4 << 20


class Selection:
    """The servers to share, each with its launch, and the reason for leaving out each other."""

    def __init__(self, config: ConfigFile, settings: ShareSettings) -> None:
        if is_managed(config.home):
            raise Refusal("a package manager writes this config.yaml, and would undo the sharing; it cannot be shared")
        self.settings, self._config = settings, config
        self.left_out = {name: "you excluded it" for name in settings.excluded if name in config.servers}
        for name, entry in config.servers.items():
            if reason := entry.obstacle or _would_differ(entry):
                self.left_out.setdefault(name, reason)
        entries = {name: entry for name, entry in config.servers.items() if name not in self.left_out}
        self.launches, is_proxied = resolve(config.home, entries, is_starting=False) if entries else ({}, False)
        if is_proxied:
            raise Refusal("Hermes would send the calls to your web proxy; add 127.0.0.1 to NO_PROXY in Hermes's .env")
        unnamed = [name for name in entries if entries[name].may_keep_state and name not in settings.named]
        refused = {name: launch.obstacle for name, launch in self.launches.items() if launch.obstacle}
        self.leave_out({name: _MAY_KEEP_STATE.format(shlex.quote(name)) for name in unnamed} | refused)
        self.edit(config)

    def leave_out(self, reasons: dict[str, str]) -> None:
        self.left_out |= reasons
        self.launches = {name: launch for name, launch in self.launches.items() if name not in reasons}

    def edit(self, config: ConfigFile) -> str:
        """The config's text with just the selected servers shared. Those that cannot be edited are left out."""
        text, entangled = config_edit.share(config_edit.unshare(config.text), list(self.launches), self.settings)
        reason = "editing it would change another entry too; write it out without YAML anchors"
        self.leave_out(dict.fromkeys(entangled, reason))
        return starter.enabled(text) if self.launches else starter.disabled(text)

    def warnings(self) -> list[str]:
        warnings = []
        for name, launch in self.launches.items():
            if self._config.servers[name].may_keep_state:
                warnings.append(f"every conversation sees what {name} keeps, and it runs in your home folder")
            if launch.inherited:
                remedy = "put that in Hermes's .env, or the proxy may lack it after a reboot"
                warnings.append(f"{name} takes {', '.join(launch.inherited)} from this shell; {remedy}")
        return warnings

    def saving(self) -> str:
        """An estimate, in words, of what sharing does to the memory of the servers that run now."""
        try:
            found = ProcessScan(self._config.home).hermes
        except PlannerError:
            return "What sharing saves cannot be measured on this system."
        proxies = [hermes for hermes in found if hermes.kind == "proxy"]
        own = [branch for hermes in found if hermes not in proxies for branch in hermes.servers]
        now = sum(proxy.pss for proxy in proxies)
        count, shared = 0, now or _PROXY_BYTES
        for launch in set(self.launches.values()):
            copies = [branch for branch in own if _runs(branch, launch)]
            count, now = count + len(copies), now + sum(branch.pss for branch in copies)
            if copies and not any(_runs(branch, launch) for proxy in proxies for branch in proxy.servers):
                shared += round(mean(map(_without_watchdog, copies))) + _WATCHDOG_BYTES
        now, shared = round(now / 2**20), round(shared / 2**20)
        if not count:
            cost = f"the proxy and its servers take {now} MB" if now else f"sharing would cost about {shared} MB"
            return f"No Hermes process runs its own copy of these servers now; {cost}."
        change = f"from {now} MB to {shared} MB, proxy included (own copies running: {count})"
        if shared > now:
            return f"Sharing would cost about {shared - now} MB: {change}. It pays with several Hermes processes."
        return f"Sharing would save about {now - shared} MB: {change}."


def _would_differ(entry: ServerEntry) -> str | None:
    if "headers" in entry.unshared or entry.get("auth") or entry.get("transport") == "sse":
        return "its `headers`, `auth` or `transport` would apply to the proxy's URL; remove that key"
    if "cwd" in entry:
        return "it sets `cwd`, and shared servers run in your home folder"
    command, args, env = entry.runs.values()
    is_relative = "/" in command and not command.lstrip().startswith(("/", "~", "$"))
    if is_relative or any(map(_RELATIVE.search, [*args, *env.values()])):
        return "it names a path relative to each session's folder; make the path absolute"
    return None


def _runs(branch: Branch, launch: Launch) -> bool:
    """Whether it is that server. The gateway's PATH may find it elsewhere, and a wrapper may stand before it."""
    program, *arguments = branch.command[-len(launch.argv) :]
    return os.path.basename(program) == os.path.basename(launch.argv[0]) and tuple(arguments) == launch.argv[1:]


def _without_watchdog(branch: Branch) -> int:
    return branch.pss - ((branch.head.pss or 0) if branch.command != branch.head.argv else 0)
