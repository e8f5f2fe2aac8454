"""Recognises the main process of a service or a container, whose end would stop or restart the whole."""

from .processes import Process, ProcessTable

_SUPERVISORS = ("s6-supervise", "runsv", "supervise", "supervisord", "supervise-daemo")
_CONTAINER_INITS = ("tini", "docker-init", "dumb-init", "catatonit", "podman-init")


def service_role(process: Process, table: ProcessTable) -> str | None:
    """Hanging under pid 1 or a service manager proves nothing: that is where orphans go."""
    parent = table.parent(process)
    if process.pid == 1 or (parent and parent.name in _CONTAINER_INITS and table.children(parent)[0] == process):
        return "the container's main process"
    if parent and parent.name in _SUPERVISORS and not _has_adopted(parent, process):
        return f"the main process of a service under {parent.name}"
    if process.environment.get("SYSTEMD_EXEC_PID") == str(process.pid):
        return "the main process of a systemd service"
    return None


def session_service_role(session: Process, table: ProcessTable) -> str | None:
    """A session may also be a service's command behind a wrapper script, which leads its process session."""
    first = table.by_pid.get(1)
    has_console = first and first.terminal_number and first.terminal_number == session.terminal_number
    if has_console or any("/run/s6/basedir/scripts/rc.init" in each.argv for each in table.ancestors(session)):
        return "the container's main process"
    leader = table.by_pid.get(session.session, session)
    manager = table.parent(leader)
    # systemd before version 248 does not name the main process, and setproctitle wipes the environment.
    if manager and manager.name == "systemd" and ".service\n" in leader.text("cgroup"):
        return "the main process of a systemd service"
    return service_role(session, table) or service_role(leader, table)


def _has_adopted(supervisor: Process, child: Process) -> bool:
    """As pid 1, a supervisor also adopts orphans. Its own programs stay in its process session."""
    return supervisor.pid == 1 and child.session != supervisor.session
