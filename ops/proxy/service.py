"""The proxy as a process: running it here, and starting and stopping it from outside."""

import asyncio
import logging
import os
import secrets
import socket
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from ...execution import processes
from ...execution.launch import own_command
from ...execution.storage.home import data_folder
from ...execution.storage.locking import exclusively, locked
from ...execution.storage.state_files import save_record
from ...planner.errors import PlannerError, Refusal
from . import health
from .config_file import ConfigFile
from .state import RunningProxy, ShareSettings, installed_code, original_of, running_proxy

# Below the ports that the kernel hands to outgoing connections, so that it is still free after a reboot.
_PORTS = range(20000, 32000)


def settings_for(config: ConfigFile, port: int | None = None) -> ShareSettings:
    """The stored settings; or those that a shared config shows, as after restoring a backup; or new ones."""
    settings = ShareSettings.load(config.home) or config.address
    if settings is None:
        settings = ShareSettings(_free_port(), secrets.token_hex(24))
    elif original := original_of(config.home, settings.token):
        # A clone keeps the operator's choices, and gets an address of its own.
        settings = replace(ShareSettings.load(original) or settings, port=_free_port(), token=secrets.token_hex(24))
    return replace(settings, port=port) if port else settings


def ensure_running(home: Path, settings: ShareSettings) -> bool:
    """Has a proxy of this installation answering on the port, and says whether it had to be started."""
    with locked(data_folder(home) / "proxy-start.lock"):  # Several Hermes processes may ask at once.
        if running := running_proxy(home):
            if running.port == settings.port and not running.is_outdated and health.ask(settings, seconds=20):
                return False
            if not running.started_by_share:
                cause = "is older than this installation" if running.is_outdated else f"is silent on {settings.port}"
                raise Refusal(f"the MCP proxy (pid {running.pid}) {cause}; stop or restart its service")
            if running.port != settings.port:
                _listen(settings.port).close()  # The old one stays unless the new port is free.
            stop(home, running)
        _start(home, settings)
        return True


def serve(config: ConfigFile, port: int | None, idle: float | None, started_by_share: bool) -> None:
    home = config.home
    if not started_by_share:
        require_own_address(config)
    if config.shared and port not in (None, settings_for(config).port):
        raise Refusal(f"config.yaml points at another port; move both with `mcp share --apply --port {port}`")
    running = running_proxy(home)
    if running and running.started_by_share and not started_by_share:
        stop(home, running)  # A service manager is taking over.
    with exclusively(data_folder(home) / "proxy.lock", "this home's MCP proxy is running already; see `status`"):
        (record := data_folder(home) / "proxy.json").unlink(missing_ok=True)
        settings = settings_for(config, port)
        # Listening comes before the slow imports: at boot, a Hermes that is refused goes minutes without its tools.
        with _listen(settings.port) as listener:
            if settings != ShareSettings.load(home):
                settings.save(home)
            save_record(record, RunningProxy(os.getpid(), settings.port, started_by_share, installed_code()))
            from .app import run

            logging.basicConfig(format="%(asctime)s %(message)s")
            logging.getLogger(__package__).setLevel(logging.INFO)
            logging.getLogger(__name__).info("listening on 127.0.0.1:%d", settings.port)
            try:
                asyncio.run(run(listener, config, settings, idle))
            finally:
                record.unlink(missing_ok=True)


def _start(home: Path, settings: ShareSettings) -> None:
    """Starts the proxy in the background, and returns once it answers."""
    _listen(settings.port).close()
    settings.save(home)
    log = data_folder(home) / "proxy.log"
    with open(log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        command = [*own_command(), "mcp", "serve", "--started-by-share"]
        proxy = processes.start(command, env=processes.environment_for(home), cwd=home, stdout=output, stderr=output)
    give_up = time.monotonic() + 60
    while running_proxy(home) is None or health.ask(settings) is None:
        if proxy.poll() is not None or time.monotonic() > give_up:
            proxy.kill()
            raise PlannerError(f"the MCP proxy did not start; see {log}")
        time.sleep(0.02)


def stop(home: Path, proxy: RunningProxy) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(proxy.pid)
        # Seen from outside a container, the recorded pid is another process's. Start times move with the clock.
        if not _has_open(process, data_folder(home) / "proxy.lock"):
            raise Refusal(f"pid {proxy.pid} is not the MCP proxy as seen from here; stop the proxy where it runs")
        for send in (process.terminate, process.kill):
            send()
            # psutil's own `wait` never sees the end of a process that nobody reaps, as in some containers.
            give_up = time.monotonic() + 10
            while time.monotonic() < give_up:
                if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
                    return
                time.sleep(0.05)


def _has_open(process: psutil.Process, path: Path) -> bool:
    with suppress(psutil.AccessDenied):
        return any(Path(file.path) == path.resolve() for file in process.open_files())
    return False


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise PlannerError(f"cannot listen on port {port}: {reason}; use `mcp share --apply --port N`") from error
    # Without this, each answer waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _free_port() -> int:
    for _ in range(100):
        port = secrets.choice(_PORTS)
        with suppress(PlannerError), _listen(port):
            return port
    raise PlannerError("found no free port on 127.0.0.1; name one with --port")


def require_own_address(config: ConfigFile) -> None:
    config.require_owner()
    if config.address and (original := original_of(config.home, config.address.token)):
        raise Refusal(f"config.yaml points at the MCP proxy of {original}; run `mcp share --apply` to get its own")
