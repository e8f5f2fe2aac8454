"""`mcp share`, `mcp unshare` and `mcp serve`."""

import argparse
from dataclasses import asdict, replace

from ...execution.installed.dependencies import install_command, is_installed
from ...execution.storage.home import hermes_home
from ...planner.errors import PlannerError
from ..terminal.output import add_command, add_json_option, one_line, print_json
from ..terminal.tables import table

PROXY_EXTRA = ("starlette>=0.40,<2", "uvicorn>=0.31,<1")
_RELOAD = "A running gateway keeps its old connections until `/reload-mcp` or a restart."


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    share = add_command(actions, "share", "point Hermes's stdio servers at the proxy")
    share.add_argument("names", metavar="NAME", nargs="*", help="also share these, though they may keep state")
    share.add_argument(
        "--exclude", metavar="NAME", nargs="+", action="extend", default=[], help="leave these out, until `unshare`"
    )
    unshare = add_command(actions, "unshare", "let each Hermes process start its own servers again")
    for action in (share, unshare):
        action.add_argument("--apply", action="store_true", help="make the change; without this, preview it")
        add_json_option(action)
    serve = add_command(actions, "serve", "run the proxy in the foreground")
    serve.add_argument("--idle", metavar="TIME", help="stop any server unused for this long, whatever it may hold")
    serve.add_argument("--print-unit", choices=["systemd", "s6"], help="print a service definition instead")
    serve.add_argument("--started-by-share", action="store_true", help=argparse.SUPPRESS)
    serve.add_argument("--detach", action="store_true", help=argparse.SUPPRESS)
    for action in (share, serve):
        action.add_argument("--port", type=_port, help="the port on 127.0.0.1; by default one is chosen and kept")
    share.set_defaults(action=_share, needs=PROXY_EXTRA)
    serve.set_defaults(action=_serve, needs=PROXY_EXTRA)
    # The way back must stay open when a new container has lost the extra.
    unshare.set_defaults(action=_unshare, needs=[])


def run(options: argparse.Namespace) -> int:
    if missing := [requirement for requirement in options.needs if not is_installed(requirement)]:
        raise PlannerError(f"the `proxy` extra is not installed; run: {install_command(*missing)}")
    return int(options.action(options))


def _share(options: argparse.Namespace) -> int:
    from ..proxy import saving, service, sharing, starter
    from ..proxy.config_file import ConfigFile
    from ..proxy.selection import select

    config = ConfigFile(hermes_home())
    settings = service.settings_for(config, options.port)
    names, excluded = set(options.names), set(options.exclude)
    if both := sorted(names & excluded):
        raise PlannerError(f"{both[0]} is both named and excluded; choose one")
    settings = replace(
        settings,
        excluded=sorted({*settings.excluded, *excluded} - names),
        named=sorted({*settings.named, *names}.intersection(config.servers) - excluded),
    )
    selection = select(config, settings, [*options.names, *options.exclude])
    estimate = saving.estimate(config.home, selection.launches) if selection.launches else None
    applied = options.apply and bool(selection.launches or config.shared)
    changes = sharing.share(config, settings, selection) if applied else sharing.SharingResult()
    fell_short = names - set(selection.launches) or not (selection.launches or changes.backup)
    status = 1 if options.apply and fell_short else 0
    if options.json:
        found = {"shared": list(selection.launches), "left_out": selection.left_out, "warnings": selection.warnings()}
        print_json({"applied": applied, **found, "estimate": estimate and asdict(estimate), **asdict(changes)})
        return status

    rows: list[tuple[str, str, str]] = []
    for name in selection.launches:
        state = "shared" if applied or name in config.shared else "to share"
        rows.append((name, state, f"own copies running: {estimate.copies[name] if estimate else 'unknown'}"))
    rows += [(name, "left out", reason) for name, reason in selection.left_out.items()]
    if rows:
        print(table(rows))
    lines = [f"Note: {warning}." for warning in selection.warnings()]
    if not selection.launches:
        lines.append("There is no server to share.")
    elif estimate:
        lines.append(estimate.sentence())
    if changes.backup:
        lines += [f"Changed {config.path}; the old file is {changes.backup}.", _RELOAD]
    if changes.proxy_started and not changes.proxy_stopped:
        lines.append(f"Started the proxy. After a reboot, Hermes starts it through the plugin {starter.NAME}.")
    if not options.apply and (selection.launches or config.shared):
        lines.append("Nothing was changed; add --apply.")
    print("\n".join(map(one_line, lines)))
    return status


def _unshare(options: argparse.Namespace) -> int:
    from ..proxy import config_edit, homes, sharing, starter
    from ..proxy.config_file import ConfigFile
    from ..proxy.state import RunningProxy, ShareSettings

    config = ConfigFile(hermes_home())
    needs_edit = starter.disabled(config_edit.unshare(config.text)) != config.text
    proxy, settings = RunningProxy.load(config.home), ShareSettings.load(config.home)
    is_ours = bool(proxy and proxy.started_by_share)
    has_leftovers = bool(settings and (settings.excluded or settings.named)) or starter.is_installed(config.home)
    applied = options.apply and (needs_edit or is_ours or has_leftovers)
    changes = sharing.unshare(config) if applied else sharing.SharingResult()
    if options.json:
        print_json({"applied": applied, "restored": config.shared, **asdict(changes)})
        return 0

    restored = f"{'Restored' if applied else 'Would restore'} {', '.join(config.shared)}."
    lines = [restored if config.shared else "No server is shared."]
    if proxy and is_ours:
        lines.append(f"{'Stopped' if applied else 'Would stop'} the proxy (pid {proxy.pid}).")
        for clone in homes.clones(config.home, settings.token) if settings else ():
            lines.append(f"The profile {clone} uses this proxy too; run `mcp share --apply` or `unshare` there.")
    elif proxy:
        lines.append(f"The proxy (pid {proxy.pid}) stays, as `share` did not start it; stop its service yourself.")
    if changes.backup:
        lines += [f"Changed {config.path}; the old file is {changes.backup}.", _RELOAD]
    if not options.apply and (needs_edit or is_ours):
        lines.append("Nothing was changed; add --apply.")
    print("\n".join(map(one_line, lines)))
    return 0


def _serve(options: argparse.Namespace) -> int:
    from ..proxy import service, units
    from ..proxy.config_file import ConfigFile
    from ..terminal.quantities import parse_duration

    config, idle = ConfigFile(hermes_home()), None if options.idle is None else parse_duration(options.idle)
    if idle == 0:
        raise PlannerError("--idle must be above zero, or every call would start its server anew")
    if options.print_unit:
        if options.port:
            raise PlannerError("a service uses the stored port; set that with `mcp share --apply --port N`")
        unit = units.systemd if options.print_unit == "systemd" else units.s6
        print(unit(config.home, ["--idle", options.idle] if idle else []), end="")
    elif options.detach:
        service.ensure_running(config)
    else:
        service.serve(config, options.port, idle, options.started_by_share)
    return 0


def _port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)
