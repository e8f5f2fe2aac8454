"""`mcp share`, `mcp unshare` and `mcp serve`."""

import argparse
from dataclasses import replace
from typing import Any

from ...execution.installed.installation import install_command, is_installed
from ...execution.storage.home import hermes_home
from ...planner.errors import PlannerError
from ..proxy import config_edit, service, starter, units
from ..proxy.config_file import ConfigFile
from ..proxy.selection import Selection
from ..proxy.state import ShareSettings, clones, running_proxy
from ..terminal.output import add_command, report, table
from ..terminal.quantities import parse_duration

PROXY_EXTRA = ("starlette>=0.40,<2", "uvicorn>=0.31,<1")


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    share = add_command(actions, "share", "point Hermes's stdio servers at the proxy", run=_share)
    share.add_argument("names", metavar="NAME", nargs="*", help="also share these, though they may keep state")
    share.add_argument(
        "--exclude", metavar="NAME", nargs="+", action="extend", default=[], help="leave these out, until `unshare`"
    )
    unshare = add_command(actions, "unshare", "let each Hermes process start its own servers again", run=_unshare)
    for action in (share, unshare):
        action.add_argument("--apply", action="store_true", help="make the change; without this, preview it")
    serve = add_command(actions, "serve", "run the proxy in the foreground", run=_serve)
    serve.add_argument("--idle", metavar="TIME", help="stop any server unused for this long, whatever it may hold")
    serve.add_argument("--print-unit", choices=["systemd", "s6"], help="print a service definition instead")
    serve.add_argument("--started-by-share", action="store_true", help=argparse.SUPPRESS)
    serve.add_argument("--detach", action="store_true", help=argparse.SUPPRESS)
    for action in (share, serve):
        action.add_argument("--port", type=_port, help="the port on 127.0.0.1; by default one is chosen and kept")


def _require_the_extra() -> None:
    """Not for `unshare`: the way back must stay open when a new container has lost the extra."""
    if missing := [requirement for requirement in PROXY_EXTRA if not is_installed(requirement)]:
        raise PlannerError(f"the `proxy` extra is not installed; run: {install_command(*missing)}")


def _share(options: argparse.Namespace) -> int:
    _require_the_extra()
    from ..proxy import sharing  # Slow to load, and `serve` must listen early.

    config = ConfigFile(hermes_home())
    settings, names, excluded = service.settings_for(config, options.port), set(options.names), set(options.exclude)
    if both := sorted(names & excluded):
        raise PlannerError(f"{both[0]} is both named and excluded; choose one")
    if unknown := sorted((names | excluded) - set(config.servers)):
        raise PlannerError(f"config.yaml has no server named {unknown[0]}; it has: {', '.join(config.servers)}")
    settings = replace(settings, named=sorted({*settings.named, *names}.intersection(config.servers) - excluded))
    selection = Selection(config, replace(settings, excluded=sorted({*settings.excluded, *excluded} - names)))
    estimate = selection.saving() if selection.launches else None
    has_work = bool(selection.launches or config.shared)
    done = sharing.share(config, selection) if options.apply and has_work else sharing.UNCHANGED
    shared, warnings = list(selection.launches), selection.warnings()
    rows = [(name, "shared" if options.apply or name in config.shared else "to share", "") for name in shared]
    rows += [(name, "left out", reason) for name, reason in selection.left_out.items()]
    lines = [*table(rows).splitlines(), *(f"Note: {warning}." for warning in warnings)]
    lines.append(estimate if shared and estimate else "There is no server to share.")
    if done["proxy_started"] and not done["proxy_stopped"]:
        lines.append(f"Started the proxy. After a reboot, Hermes starts it through the plugin {starter.NAME}.")
    found = {"shared": shared, "left_out": selection.left_out, "warnings": warnings, "estimate": estimate}
    _report(options, config, has_work, found | done, lines)
    return int(options.apply and bool(names - set(shared) or not (shared or done["backup"])))


def _unshare(options: argparse.Namespace) -> int:
    from ..proxy import sharing

    config = ConfigFile(hermes_home())
    proxy, settings = running_proxy(config.home), ShareSettings.load(config.home)
    has_work = starter.disabled(config_edit.unshare(config.text)) != config.text or starter.is_installed(config.home)
    has_work |= bool(proxy and proxy.started_by_share) or bool(settings and (settings.excluded or settings.named))
    done = sharing.unshare(config) if options.apply and has_work else sharing.UNCHANGED
    restored = f"{'Restored' if options.apply else 'Would restore'} {', '.join(config.shared)}."
    lines = [restored if config.shared else "No server is shared."]
    if proxy and proxy.started_by_share:
        lines.append(f"{'Stopped' if options.apply else 'Would stop'} the proxy (pid {proxy.pid}).")
        for clone in clones(config.home, settings.token) if settings else ():
            lines.append(f"The profile {clone} uses this proxy too; run `mcp share --apply` or `unshare` there.")
    elif proxy:
        lines.append(f"The proxy (pid {proxy.pid}) stays, as `share` did not start it; stop its service yourself.")
    _report(options, config, has_work, {"restored": config.shared, **done}, lines)
    return 0


def _report(
    options: argparse.Namespace, config: ConfigFile, has_work: bool, done: dict[str, Any], lines: list[str]
) -> None:
    if done["backup"]:
        lines.append(f"Changed {config.path}; the old file is {done['backup']}.")
        lines.append("A running gateway keeps its old connections until `/reload-mcp` or a restart.")
    if has_work and not options.apply:
        lines.append("Nothing was changed; add --apply.")
    report(options.json, {"applied": options.apply and has_work, **done}, *lines)


def _serve(options: argparse.Namespace) -> int:
    _require_the_extra()
    config, idle = ConfigFile(hermes_home()), None if options.idle is None else parse_duration(options.idle)
    if idle == 0:
        raise PlannerError("--idle must be above zero, or every call would start its server anew")
    if options.print_unit:
        if options.port:
            raise PlannerError("a service uses the stored port; set that with `mcp share --apply --port N`")
        unit = units.systemd if options.print_unit == "systemd" else units.s6
        print(unit(config.home, ["--idle", options.idle] if idle else []), end="")
    elif options.detach:  # For the starter plugin and install.sh.
        service.require_own_address(config)
        if config.shared and service.ensure_running(config.home, service.settings_for(config)):
            starter.install(config.home)  # The copy may be an earlier release's.
    else:
        service.serve(config, options.port, idle, options.started_by_share)
    return 0


def _port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)
