"""Which servers can be shared without changing what they do."""

import re
import shlex
from dataclasses import dataclass, field

from ...planner.errors import PlannerError, Refusal
from . import config_edit, starter
from .config_file import ConfigFile, ServerEntry, as_stdio
from .launch import Launch, obstacle, resolve
from .state import ShareSettings
from .stateless import is_stateless

_RELATIVE = re.compile(r"(?:^|=)\.\.?(?:/|$)")
_MAY_KEEP_STATE = "it may keep state, which every conversation would see; to share it anyway: `mcp share {} --apply`"


@dataclass
class Selection:
    launches: dict[str, Launch] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, for each."""
    named: list[str] = field(default_factory=list)
    """Those that only the operator vouches for."""

    def leave_out(self, reasons: dict[str, str]) -> None:
        self.left_out |= reasons
        self.launches = {name: launch for name, launch in self.launches.items() if name not in reasons}

    def edit(self, config: ConfigFile, settings: ShareSettings) -> str:
        """The config's text with just the selected servers shared. Those that cannot be edited are left out."""
        text, entangled = config_edit.share(config_edit.unshare(config.text), list(self.launches), settings)
        reason = "editing it would change another entry too; write it out without YAML anchors"
        self.leave_out(dict.fromkeys(entangled, reason))
        return starter.enabled(text) if self.launches else starter.disabled(text)

    def warnings(self) -> list[str]:
        warnings = []
        for name, launch in self.launches.items():
            if name in self.named:
                warnings.append(f"every conversation sees what {name} keeps, and it runs in your home folder")
            if launch.inherited:
                warnings.append(
                    f"{name} takes {', '.join(launch.inherited)} from this shell; put that in Hermes's .env, "
                    "or the proxy may lack it after a reboot"
                )
        return warnings


def select(config: ConfigFile, settings: ShareSettings, mentioned: list[str]) -> Selection:
    if (config.home / ".managed").exists():
        raise Refusal("a package manager writes this config.yaml, and would undo the sharing; it cannot be shared")
    if unknown := [name for name in mentioned if name not in config.servers]:
        raise PlannerError(f"config.yaml has no server named {unknown[0]}; it has: {', '.join(config.servers)}")
    reasons = {name: "you excluded it" for name in settings.excluded if name in config.servers}
    for name, entry in config.servers.items():
        if reason := obstacle(entry) or _would_differ(as_stdio(entry)):
            reasons.setdefault(name, reason)
    candidates = {name: entry for name, entry in config.servers.items() if name not in reasons}
    launches, loopback_is_proxied = resolve(config.home, candidates, check_malware=False) if candidates else ({}, False)
    if loopback_is_proxied:
        raise Refusal("Hermes would send the calls to your web proxy; add 127.0.0.1 to NO_PROXY in Hermes's .env")
    unsure = [name for name in launches if not is_stateless(config.servers[name])]
    selection = Selection(launches, reasons, [name for name in unsure if name in settings.named])
    selection.leave_out(
        {name: _MAY_KEEP_STATE.format(shlex.quote(name)) for name in unsure if name not in settings.named}
    )
    selection.leave_out({name: launch.obstacle for name, launch in launches.items() if launch.obstacle})
    selection.edit(config, settings)
    return selection


def _would_differ(entry: ServerEntry) -> str | None:
    if "headers" in entry or entry.get("auth") or entry.get("transport") == "sse":
        return "its `headers`, `auth` or `transport` would apply to the proxy's URL; remove that key"
    if "cwd" in entry:
        return "it sets `cwd`, and shared servers run in your home folder"
    command = entry["command"]
    is_relative = "/" in command and not command.lstrip().startswith(("/", "~", "$"))
    if is_relative or any(map(_RELATIVE.search, [*(entry.get("args") or []), *(entry.get("env") or {}).values()])):
        return "it names a path relative to each session's folder; make the path absolute"
    return None
