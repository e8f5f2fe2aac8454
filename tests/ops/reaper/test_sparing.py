"""Each rule for sparing a session, beside an idle one that the same run does end."""

import json
import os
import shlex
import signal
import socket
import sys
import time

import psutil
import pytest

from hermes_planner.execution.storage.home import data_folder
from hermes_planner.ops.reaper import programs
from support.files import write
from support.processes import SLEEP, alive, reasons, tree
from support.varying import steady
from support.waiting import until


def test_services_and_workers_are_spared_even_on_an_idle_terminal(crowd, spared):
    commands = {
        "gateway run": "the gateway",
        "-m chat gateway": "the gateway",
        "dashboard --tui": "the dashboard",
        "serve": "Hermes's server",
        "cron tick": "a cron worker",
        "kanban daemon": "a kanban worker",
        "chat -Qq task": "a one-shot run or a worker, which ends by itself",
        "--oneshot=task": "a one-shot run or a worker, which ends by itself",
        "setup": "a Hermes command, not a chat",
        "--option-of-a-later-release value": "a Hermes command, not a chat",
        "planner mcp serve": "the shared MCP proxy",
    }
    expected = {crowd.stand_in(*command.split()): reason for command, reason in commands.items()}
    expected[crowd.stand_in("chat", env=os.environ | {"HERMES_KANBAN_TASK": "7"})] = "a kanban worker"
    expected |= {crowd.stand_in(name=name): "the gateway" for name in ("gateway/run.py", "hermes-gateway")}
    assert spared(*expected) == {process.pid: reason for process, reason in expected.items()}


def test_chats_are_recognised_whatever_their_options(crowd, reap):
    commands = ["chat", "-c", "-c gateway", "--resume x --yolo", "chat -m serve -t a,b", "--cli"]
    sessions = [crowd.stand_in(*command.split()) for command in commands]
    assert set(reasons(reap()["targets"])) == {session.pid for session in sessions}


def test_a_chat_resumed_by_an_unquoted_title_is_told_from_a_command_by_its_prompt(crowd, reap):
    at_prompt = "import fcntl, termios, tty; fcntl.ioctl(0, termios.TIOCSCTTY, 0); tty.setraw(0)"
    chat, command = crowd.stand_in("-c", "trip", "notes", setup=at_prompt), crowd.stand_in("-c", "trip", "setup")
    report = reap()
    assert (list(reasons(report["targets"])), list(reasons(report["spared"]))) == ([chat.pid], [command.pid])


def test_programs_that_only_mention_hermes_are_not_considered(crowd, spared):
    others = [
        crowd.start(crowd.program("vim", "/usr/bin/tail"), "-F", "bin/hermes", terminal=True),
        crowd.stand_in("hermes", "chat", name="editor.py"),
        crowd.start(sys.executable, "-c", SLEEP, "hermes", terminal=True),
        crowd.start("hermes", executable=crowd.program("hermes", "/bin/cat"), terminal=True),
        crowd.start("sleep", "infinity", terminal=True),
    ]
    assert spared(*others) == {}


def test_the_files_that_a_session_holds_name_its_home_and_outrank_its_environment(crowd, spared, home):
    log = write(home / "profiles" / "work", {"logs/agent.log": ""}) / "logs" / "agent.log"
    profile = crowd.stand_in(setup=f"log = open({str(log)!r}, 'a')")
    starting = crowd.stand_in("-p", "work")
    (home / "active_profile").write_text("work")
    nameless = crowd.stand_in(env={"HOME": str(home.parent)})
    assert spared(profile, starting, nameless) == {}


def test_a_session_that_names_no_home_uses_its_users(crowd, reap, home, tmp_path):
    ours, _ = crowd.stand_in(env={"HOME": str(home.parent)}), crowd.stand_in(env={"HOME": str(tmp_path)})
    assert list(reasons(reap()["targets"])) == [ours.pid]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start another user's process")
def test_another_users_session_is_not_considered(crowd, spared):
    path, _ = crowd.script("hermes", "os.setuid(65534); time.sleep(600)")
    theirs = crowd.start(sys.executable, path, terminal=True)
    until(lambda: theirs.uids().real == 65534)
    assert spared(theirs) == {}


def test_a_session_without_a_terminal_is_spared(crowd, spared, snapshot):
    session = crowd.stand_in(terminal=False)
    assert steady(spared(session)[session.pid]) == snapshot


def test_a_session_that_outlived_its_terminal_is_reaped(crowd, reap):
    master, slave = os.openpty()
    session = crowd.stand_in(setup="os.isatty = lambda number: False", terminal=False, stdin=slave)
    os.close(slave), os.close(master)
    assert list(reasons(reap()["targets"])) == [session.pid]


def test_the_gateways_pid_file_is_believed(crowd, spared, home):
    gateway = crowd.stand_in()
    (home / "gateway.pid").write_text(json.dumps({"pid": gateway.pid}))
    assert spared(gateway) == {gateway.pid: "the gateway"}


def test_a_services_main_process_is_spared(crowd, spared):
    path, wait = crowd.script("hermes")
    supervisor = crowd.start(
        crowd.program("s6-supervise", "/bin/sh"), "-c", '"$@"; :', "-", sys.executable, path, terminal=True
    )
    wait()
    path, wait = crowd.script("hermes")
    wrapper = """SYSTEMD_EXEC_PID=$$ exec sh -c '"$@"; :' - "$@" """
    unit = crowd.start("sh", "-c", wrapper, "-", sys.executable, path, terminal=True)
    wait()
    assert spared(supervisor, unit) == {
        supervisor.children()[0].pid: "the main process of a service under s6-supervise",
        unit.children()[0].pid: "the main process of a systemd service",
    }


def test_a_chat_that_the_dashboard_opened_is_left_to_it(crowd, spared, snapshot):
    path, wait = crowd.script("hermes")
    dashboard = crowd.stand_in("dashboard", setup=f"child(sys.executable, {str(path)!r}, stdin=0)")
    wait()
    assert steady(spared(dashboard)[dashboard.children()[0].pid]) == snapshot


def test_the_proxy_is_known_by_its_record_and_spared_with_its_servers(crowd, spared, home):
    lock = write(data_folder(home), {"proxy.lock": ""}) / "proxy.lock"
    setup = f"lock = open({str(lock)!r}); servers = [server('sleep', '600') for _ in 'ab']"
    proxy = crowd.stand_in(name="anything.py", setup=setup)
    record = {"version": 1, "pid": proxy.pid, "start_time": proxy.create_time() - 3600, "port": 1}
    write(data_folder(home), {"proxy.json": json.dumps(record)})
    assert spared(proxy, surplus=True)[proxy.pid] == "the shared MCP proxy"


def test_a_proxy_below_a_reaped_session_stays(crowd, reap):
    path, wait = crowd.script("hermes-planner", "one = server('sleep', '600')")
    session = crowd.stand_in(setup=f"child(sys.executable, {str(path)!r}, 'mcp', 'serve')")
    wait()
    proxy = tree(crowd.adopt(session.children()[0].pid))
    assert list(reasons(reap()["targets"])) == [session.pid]
    assert all(map(alive, proxy))


def test_a_gateway_or_a_persons_browser_below_a_server_saves_the_whole_tree(crowd, spared):
    gateway, gateway_wait = crowd.script("hermes")
    sessions = []
    for command in ([sys.executable, str(gateway), "gateway"], [crowd.program("firefox"), "600"]):
        path, wait = crowd.script("server.py", f"child(*{command!r})")
        sessions.append(crowd.stand_in(setup=f"one = server(sys.executable, {str(path)!r})"))
        wait()
    gateway_wait()
    why = spared(*sessions)
    assert all(why[session.pid].startswith("at work: it runs pid") for session in sessions)


def test_language_servers_read_workers_and_automated_browsers_are_no_sign_of_work(crowd, reap):
    worker, worker_wait = crowd.script("execution/launch.py")
    chrome = [crowd.program("chrome", "/bin/sh"), "-c", "sleep 600; :", "--headless"]
    path, wait = crowd.script("server.py", f"child(*{chrome!r})")
    session = crowd.stand_in(
        setup=f"""lsp = child({crowd.program("pyright-langserver")!r}, '600', stdin=subprocess.PIPE)
child(sys.executable, '-I', {str(worker)!r}, '--call')
one = server(sys.executable, {str(path)!r})"""
    )
    worker_wait(), wait(), until(lambda: len(tree(session)) == 6)
    everyone = [crowd.adopt(process.pid) for process in tree(session)]
    assert set(reasons(reap()["targets"])) == {process.pid for process in everyone}
    assert not any(map(alive, everyone))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("/usr/bin/java -Declipse.application=org.eclipse.jdt.ls.core.id1 -jar launcher.jar", True),
        ("java -classpath server.jar org.javacs.kt.MainKt", True),
        ("julia --startup-file=no -e 'using LanguageServer; runserver()'", True),
        ("pwsh -Command '& /lsp/Start-EditorServices.ps1 -Stdio'", True),
        ("node /usr/bin/prisma language-server", True),
        ("node /usr/bin/prisma migrate", False),
        ("grep -r org.eclipse.jdt.ls.core .", False),
    ],
)
def test_a_language_server_is_recognised_inside_its_runtime(command, expected):
    assert programs.is_language_server(shlex.split(command)) == expected


def test_a_command_that_names_a_language_server_is_work(crowd, spared):
    session = crowd.stand_in(setup="job = child('sh', '-c', 'sleep 600; : gopls-lsp', stdin=subprocess.PIPE)")
    assert spared(session)[session.pid].startswith("at work")


def test_the_session_that_runs_the_reaper_is_spared(crowd, tmp_path):
    code = """import json, time, pathlib, os
from hermes_planner.ops.reaper.run import apply, Limits
report = apply(pathlib.Path(os.environ['HERMES_HOME']), Limits(15), '', lambda: time.time() + 999)
print(json.dumps(report.as_json()))"""
    output = tmp_path / "report.json"
    session = crowd.stand_in(
        setup=f"open({str(output)!r}, 'wb').write(server(sys.executable, '-c', {code!r}).stdout.read())"
    )
    assert reasons(json.loads(output.read_text())["spared"])[session.pid] == "this command runs inside it"


def test_unreadable_history_spares_every_session(crowd, reap, home, snapshot):
    (home / "state.db").write_text("no database" * 100)
    session = crowd.stand_in()
    assert steady(reasons(reap()["spared"])[session.pid]) == snapshot


def test_a_stream_that_an_event_loop_watches_is_no_request_in_flight(crowd, reap, snapshot):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"link = socket.create_connection({listener.getsockname()!r})"
        waiting = crowd.stand_in(setup=connect)
        streaming = crowd.stand_in(setup=f"{connect}\nimport select; loop = select.epoll(); loop.register(link)")
        report = reap()
    assert list(reasons(report["targets"])) == [streaming.pid]
    assert steady(reasons(report["spared"])[waiting.pid]) == snapshot


def test_with_hidden_arguments_only_a_chat_prompt_is_reaped(crowd, reap, home):
    def titled(setup):
        """As under setproctitle: Python, with `hermes` for its whole command line."""
        ready = crowd.folder / f"ready-{len(setup)}"
        code = f"""import fcntl, os, termios, time, tty
os.dup2(os.open(os.environ['TERMINAL'], os.O_RDWR), 0)
{setup}
open({str(ready)!r}, 'w').close()
time.sleep(600)"""
        master, slave = os.openpty()
        crowd.callback(os.close, master), crowd.callback(os.close, slave)
        with (write(crowd.folder, {"titled.py": code}) / "titled.py").open() as source:
            environment = os.environ | {"TERMINAL": os.ttyname(slave), "PYTHONHOME": sys.base_prefix}
            process = crowd.start("hermes", executable=sys.executable, stdin=source, env=environment)
        until(ready.exists)
        return process

    chat, service, menu = titled("tty.setraw(0)"), titled(""), titled("tty.setcbreak(0)")
    report = reap()
    assert list(reasons(report["targets"])) == [chat.pid]
    assert set(reasons(report["spared"])) == {service.pid, menu.pid}


@pytest.mark.parametrize("command", ["--tui", "chat --tui -q hello"])
def test_a_tui_is_one_session_with_its_screen_and_backend(crowd, reap, command):
    package = write(crowd.folder, {"tui_gateway/entry.py": SLEEP})
    node = [crowd.program("node", "/bin/sh"), "-c", '"$0" -m tui_gateway.entry; :', sys.executable]
    session = crowd.stand_in(*command.split(), setup=f"child(*{node!r}, cwd={str(package)!r})")
    until(lambda: tree(session)[-1].cmdline()[1:] == ["-m", "tui_gateway.entry"])
    everyone = [crowd.adopt(process.pid) for process in tree(session)]
    assert set(reasons(reap()["targets"])) == {process.pid for process in everyone}
    assert not any(map(alive, everyone))


def test_a_suspended_session_gets_to_shut_down(crowd, reap, tmp_path):
    saved = tmp_path / "saved"
    session = crowd.stand_in(setup=f"signal.signal(15, lambda *_: (open({str(saved)!r}, 'w'), sys.exit()))")
    session.send_signal(signal.SIGSTOP)
    until(lambda: session.status() == psutil.STATUS_STOPPED)
    reap()
    assert saved.exists()


def test_input_counts_to_the_end_of_the_step_that_the_kernel_recorded(crowd, reap):
    session = crowd.stand_in()
    recorded = (int(time.time()) // 8 + 100) * 8
    os.utime(f"/proc/{session.pid}/fd/0", (recorded, recorded))
    assert reap(clock=lambda: recorded + 22, idle=15)["targets"] == []
    assert list(reasons(reap(clock=lambda: recorded + 23, idle=15)["targets"])) == [session.pid]
