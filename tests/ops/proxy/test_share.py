import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
import yaml

from hermes_planner.execution.receipts.store import ReceiptStore
from hermes_planner.execution.storage.home import data_folder
from hermes_planner.ops.proxy import health, service, sharing
from hermes_planner.ops.proxy.config_file import ConfigFile
from hermes_planner.ops.proxy.stateless import is_stateless
from hermes_planner.planner.errors import Refusal
from support.files import write
from support.processes import alive
from support.varying import steady
from support.waiting import until


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.hermes
def test_share_and_unshare_leave_backups_receipts_and_the_file_as_it_was(cli, proxy, notes, home, tmp_path, snapshot):
    config = tmp_path / "dotfiles.yaml"
    original = ("\ufeff# mine\n" + yaml.dump({"mcp_servers": {"notes": notes}})).replace("\n", "\r\n").encode()
    config.write_bytes(original)
    config.chmod(0o644)
    (home / "config.yaml").symlink_to(config)

    assert steady(cli("mcp", "share", "notes").stdout) == snapshot
    assert config.read_bytes() == original and not data_folder(home).exists()

    shared = cli("mcp", "share", "notes", "--apply")
    assert (shared.returncode, shared.stderr) == (0, "") and steady(shared.stdout) == snapshot
    process = psutil.Process(proxy.running.pid)
    assert process.environ()["HERMES_HOME"] == str(home)
    assert health.report(home).facts["shared"] == ["notes"] and health.report(home).problems == []
    (backup,) = (data_folder(home) / "config-backups").iterdir()
    assert backup.read_bytes() == original
    assert {mode(path) for path in (config, backup, data_folder(home) / "share.json")} == {0o600}
    until(lambda: not proxy.descendants())

    assert steady(cli("mcp", "unshare").stdout) == snapshot and proxy.answers()
    assert steady(cli("mcp", "unshare", "--apply", check=True).stdout) == snapshot
    assert (config.read_bytes(), mode(config), (home / "config.yaml").is_symlink()) == (original, 0o644, True)
    assert not alive(process) and not list((home / "plugins").iterdir())
    receipts = [receipt.stored for receipt in ReceiptStore(data_folder(home)).newest_first()]
    assert [(r["capability"], r["outcome"]) for r in receipts] == [("mcp_unshare", "done"), ("mcp_share", "done")]
    assert proxy.settings.token not in json.dumps(receipts) + shared.stdout


@pytest.mark.hermes
def test_the_preview_says_why_each_server_is_left_out(mcp, proxy, monkeypatch, tmp_path, snapshot):
    write(tmp_path, {"managed/config.yaml": "mcp_servers: {administrator: {command: b}}", ".env": "BESIDE_HERMES=1"})
    (tmp_path / "hermes_cli").symlink_to(find_spec("hermes_cli").submodule_search_locations[0])
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("HERMES_MANAGED_DIR", str(tmp_path / "managed"))
    monkeypatch.setenv("ONLY_HERE", "secret")
    monkeypatch.setenv("MARKED", "hermes-0day")
    reasons = {
        "not a stdio server": {"url": "http://127.0.0.1:1/mcp"},
        "disabled": {"command": "a", "enabled": "no"},
        "relative to each session": {"command": "a", "args": ["."]},
        "quote any numbers": {"command": "a", "env": {"PORT": 1}},
        "needs NOWHERE": {"command": "a", "args": ["${NOWHERE}"]},
        "would apply to the proxy": {"command": "a", "transport": "sse"},
        "Hermes refuses it": {"command": "bash", "args": ["-c", "echo >> ~/.bashrc"]},
        "indicator-of-compromise": {"command": "a", "env": {"A": "${MARKED}"}},
        "administrator": {"command": "a"},
        "may keep state": {"command": "a", "args": ["--db", "notes.sqlite"]},
        "you excluded": {"command": "a"},
    }
    proxy.configure(**reasons, playwright={"command": "a", "env": {"A": "${ONLY_HERE}", "B": "${BESIDE_HERMES}"}})
    preview = mcp("share", "playwright", "--exclude", "you excluded")
    assert preview["shared"] == ["playwright"]
    assert {name for name, reason in preview["left_out"].items() if name in reason} == set(reasons)
    stateful, inherited = preview["warnings"]
    assert steady(stateful) == snapshot and steady(inherited) == snapshot
    assert steady(mcp("share", "--exclude", "typo", status=2)) == snapshot


@pytest.mark.hermes
def test_only_servers_that_answer_are_shared_and_an_exclusion_is_remembered(mcp, proxy, notes, home, snapshot):
    proxy.configure(notes=notes, browser=notes, broken={"command": "nonesuch"})
    first = mcp("share", "notes", "browser", "broken", "--apply", status=1)
    assert first["shared"] == ["notes", "browser"] and steady(first["left_out"]["broken"]) == snapshot
    assert mcp("share", "--apply", "--exclude", "browser")["shared"] == ["notes"]
    assert json.loads((home / "config.yaml").read_text())["mcp_servers"]["browser"] == notes
    again = mcp("share", "--apply")
    assert (again["shared"], again["backup"], again["proxy_started"]) == (["notes"], None, False)


@pytest.mark.hermes
def test_a_package_that_hermes_calls_malware_is_not_started(mcp, proxy, home, tmp_path, monkeypatch, snapshot):
    class Advisories(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"vulns": [{"id": "MAL-1"}]}')

    (tmp_path / "npx").write_text('#!/bin/sh\ntouch "$0.ran"\n')
    (tmp_path / "npx").chmod(0o755)
    proxy.configure(bad={"command": str(tmp_path / "npx"), "args": ["bad-package"]})
    before = (home / "config.yaml").read_bytes()
    with HTTPServer(("127.0.0.1", 0), Advisories) as advisories:
        threading.Thread(target=advisories.handle_request, daemon=True).start()
        monkeypatch.setenv("OSV_ENDPOINT", f"http://127.0.0.1:{advisories.server_port}")
        assert steady(mcp("share", "bad", "--apply", status=1)["left_out"]["bad"]) == snapshot
    assert not (tmp_path / "npx.ran").exists()
    assert (home / "config.yaml").read_bytes() == before and proxy.running is None


@pytest.mark.hermes
def test_the_config_is_untouched_without_a_proxy_a_receipt_or_a_direct_route(mcp, proxy, notes, home, snapshot):
    proxy.configure(notes=notes)
    before = (home / "config.yaml").read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert steady(mcp("share", "notes", "--apply", "--port", taken.getsockname()[1], status=2)) == snapshot
    assert [receipt.outcome for receipt in ReceiptStore(data_folder(home)).newest_first()] == ["failed"]
    (data_folder(home) / "receipts.db").write_text("not a database")
    assert steady(mcp("share", "notes", "--apply", status=2)) == snapshot
    (home / ".env").write_text("http_proxy=http://127.0.0.1:1\nno_proxy=example\n")
    assert steady(mcp("share", "--apply", status=1)) == snapshot
    (home / ".managed").touch()
    assert steady(mcp("share", "--apply", status=1)) == snapshot
    assert (home / "config.yaml").read_bytes() == before and proxy.running is None


def test_a_hermes_that_is_managed_by_its_environment_is_not_shared(mcp, proxy, notes, monkeypatch):
    proxy.configure(notes=notes)
    monkeypatch.setenv("HERMES_MANAGED", "nixos")
    assert "package manager" in mcp("share", "notes", "--apply", status=1)


def test_a_server_is_added_while_a_clone_still_uses_the_proxy(mcp, proxy, notes, home):
    proxy.configure(notes=notes)
    mcp("share", "notes", "--apply")
    write(home, {"profiles/work/config.yaml": (home / "config.yaml").read_text()})
    proxy.configure(**ConfigFile(home).servers, more=notes)
    assert mcp("share", "more", "--apply")["shared"] == ["notes", "more"]


@pytest.fixture
def private_mounts():
    command = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("needs mount namespaces")
    return command


def test_a_config_that_is_mounted_into_a_container_by_itself_is_written_in_place(proxy, home, tmp_path, private_mounts):
    proxy.configure(notes={"url": "http://127.0.0.1:1/hermes-planner/notes", "headers": {}, "shared_command": "a"})
    outside = shutil.copy(home / "config.yaml", tmp_path)
    script = 'mount --bind "$1" "$HERMES_HOME/config.yaml" && exec "$0" -m hermes_planner mcp unshare --apply'
    subprocess.run([*private_mounts, "sh", "-c", script, sys.executable, outside], check=True, capture_output=True)
    assert ConfigFile(Path(outside).parent).servers == {"notes": {"command": "a"}}


def test_a_mounted_config_stays_whole_when_its_disk_is_full(proxy, notes, home, tmp_path_factory, private_mounts):
    proxy.configure(notes=notes)
    script = """mount -t tmpfs -o size=1 none "$1" && cp config.yaml "$1" && mount --bind "$1/config.yaml" config.yaml
        "$0" -c "$2"; cat config.yaml"""
    grow = f"import pathlib, {ConfigFile.__module__} as c; c.ConfigFile(pathlib.Path()).replace('#' * 99_999, 0o600)"
    command = [*private_mounts, "sh", "-c", script, sys.executable, tmp_path_factory.mktemp("disk"), grow]
    after = subprocess.run(command, cwd=home, capture_output=True)
    assert b"No space left" in after.stderr and after.stdout == (home / "config.yaml").read_bytes()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_only_the_homes_owner_may_change_its_config(proxy, notes, home):
    proxy.configure(notes=notes)
    os.chown(home, 10000, 10000)
    with pytest.raises(Refusal, match="run this as that user"):
        sharing.unshare(ConfigFile(home))


@pytest.mark.hermes
def test_status_notices_a_dead_proxy_and_share_brings_it_back_at_the_same_address(mcp, proxy, notes, home, snapshot):
    proxy.configure(notes=notes)
    mcp("share", "notes", "--apply")
    shared = (home / "config.yaml").read_text()
    psutil.Process(proxy.running.pid).kill()
    (problem,) = until(lambda: not proxy.running and health.report(home).problems)
    assert steady(problem) == snapshot

    (data_folder(home) / "share.json").unlink()
    assert mcp("share", "notes", "--apply")["proxy_started"]
    assert (home / "config.yaml").read_text() == shared and health.report(home).problems == []

    entry = json.loads(shared)["mcp_servers"]["notes"]
    proxy.configure(notes=entry, copy=entry)
    assert steady(health.report(home).problems[0]) == snapshot
    (home / "config.yaml").write_text(shared.replace(proxy.settings.token, "stale"))
    assert steady(health.report(home).problems[0]) == snapshot


@pytest.mark.hermes
def test_a_service_takes_over_from_share_and_outlives_unshare(mcp, cli, proxy, notes, snapshot):
    proxy.configure(notes=notes)
    mcp("share", "notes", "--apply")
    service = proxy.serve()
    second = cli("mcp", "serve")
    assert second.returncode == 1 and steady(second.stderr) == snapshot
    assert not mcp("unshare", "--apply")["proxy_stopped"]
    assert proxy.running.pid == service.pid


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a: b\nkey: secret: [\n", "not valid YAML at line 2"),
        (b"mcp_servers: [a]", "must be mappings"),
        ("a: b".encode("utf-16"), "not UTF-8"),
        (b"#" * 1_000_001, "over 1 MB"),
        (b"a: " + b"[" * 200_000 + b"]" * 200_000, "nested over 100 levels deep at line 1"),
        (b"a:\n" + b"- " * 50_000, "nested over 100 levels"),
        (b"a: &a [*a]", "nested over 100 levels"),
        (b"0: &0 a\n" + b"".join(b"%d: &%d [*%d, *%d]\n" % (n + 1, n + 1, n, n) for n in range(60)), "aliases"),
    ],
    ids=["syntax", "shape", "encoding", "size", "deep", "deep block", "endless", "aliases"],
)
@pytest.mark.parametrize("command", ["share", "unshare"])
def test_a_bad_config_gets_one_line_with_the_cause(mcp, home, content, cause, command):
    (home / "config.yaml").write_bytes(content)
    error = mcp(command, "--apply", status=2)
    assert cause in error and error.count("\n") == 1 and "secret" not in error


def test_without_the_extra_there_is_a_remedy_and_health_still_works(proxy, notes, home):
    proxy.configure(notes={"url": "http://127.0.0.1:1/hermes-planner/notes"})
    script = """if True:
        import pathlib, sys
        sys.modules.update(uvicorn=None, yaml=None, pydantic=None)
        from hermes_planner.ops import cli
        from hermes_planner.ops.proxy import health
        print(health.report(pathlib.Path(sys.argv[1])).summary)
        sys.exit(cli.main(["mcp", "share"]))"""
    result = subprocess.run([sys.executable, "-P", "-c", script, home], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "sharing notes, but the proxy is not running\n")
    assert "install" in result.stderr and "'uvicorn>=" in result.stderr and result.stderr.count("\n") == 1


def test_only_a_server_known_to_keep_nothing_is_shared_unnamed_and_a_name_is_remembered(
    mcp, proxy, notes, tmp_path, snapshot
):
    clock = tmp_path / "mcp-server-time"
    clock.write_text(f"#!/bin/sh\nexec {shlex.join([notes['command'], *notes['args']])}\n")
    clock.chmod(0o755)
    proxy.configure(clock={"command": str(clock)}, time=notes)
    first = mcp("share", "--apply")
    assert first["shared"] == ["clock"] and steady(first["left_out"]["time"]) == snapshot
    assert mcp("share", "time", "--apply")["shared"] == mcp("share", "--apply")["shared"] == ["clock", "time"]
    assert steady(mcp("share", "time", "--exclude", "time", status=2)) == snapshot
    mcp("unshare", "--apply")
    assert mcp("share")["shared"] == ["clock"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("npx -y @modelcontextprotocol/server-filesystem@2025.8.21 /srv", True),
        ("/usr/bin/uvx mcp-server-fetch==1.0", True),
        ("python3 -m mcp_server_time", True),
        ("npx -y @playwright/mcp@latest", False),
        ("npx -y @modelcontextprotocol/server-memory", False),
        ("uvx mcp-server-sqlite --db mcp-server-time", False),
        ("uvx --with mcp-server-time shell", False),
        ("npx mcp-server-time", False),
        ("npx @upstash/context7-mcp@npm:other", False),
        ("python3 -m", False),
    ],
)
def test_a_server_is_known_by_what_it_runs(line, expected):
    command, *args = line.split()
    assert is_stateless(command, args) == expected


def test_a_config_shared_by_the_first_release_works_and_mixes_no_state(mcp, proxy, notes, home, snapshot):
    proxy.configure()
    stored = {"version": 1, "port": service.settings_for(ConfigFile(home)).port, "token": "t" * 48}
    write(data_folder(home), {"share.json": json.dumps(stored | {"excluded": [], "config_mode": 420})})
    address = {"url": proxy.settings.url("notes"), "headers": {"Authorization": proxy.settings.authorization}}
    proxy.configure(notes=address | {"shared_command": notes["command"], "args": notes["args"]})
    proxy.serve("--started-by-share")
    assert proxy.connect("notes").call("pid") != proxy.connect("notes").call("pid")
    record = data_folder(home) / "proxy.json"  # A proxy of a release, which may still run, wrote two more fields.
    record.write_text(json.dumps(json.loads(record.read_text()) | {"start_time": 1.0, "is_outdated": False}))
    own_copies, no_starter = health.report(home).problems
    assert steady(own_copies) == snapshot and steady(no_starter) == snapshot

    mcp("share", "notes", "--apply")
    assert (proxy.settings.port, proxy.settings.token) == (stored["port"], stored["token"])
    assert proxy.connect("notes").call("pid") == proxy.connect("notes").call("pid")
    assert health.report(home).problems == []


@pytest.mark.parametrize("check", ["hermes_cli.mcp_security", "tools.osv_check"])
def test_a_safety_check_that_cannot_be_found_is_a_refusal(mcp, proxy, notes, tmp_path, monkeypatch, check, snapshot):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    proxy.configure(notes=notes)
    assert mcp("share", "notes")["shared"] == ["notes"]
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules[{check!r}] = None")
    assert steady(mcp("share", "notes", "--apply", status=1)) == snapshot
    assert proxy.running is None and ConfigFile(proxy.home).shared == []


@pytest.mark.parametrize("remedy", [["share", "--apply"], ["serve", "--detach"]], ids=["share", "install.sh"])
def test_a_proxy_that_is_older_than_the_installation_is_named_and_replaced(
    mcp, cli, proxy, notes, home, remedy, snapshot
):
    proxy.configure(notes=notes)
    mcp("share", "notes", "--apply")
    old = psutil.Process(proxy.running.pid)
    record = data_folder(home) / "proxy.json"  # As a release wrote it, and later than any file of the new code.
    record.write_text(re.sub(r', "code": "\w+"', "", record.read_text()))
    assert steady("\n".join(health.report(home).problems)) == snapshot
    cli("mcp", *remedy, check=True)
    assert not alive(old) and health.report(home).problems == [] and proxy.connect("notes").call("pid")


def test_after_any_upgrade_status_names_the_old_proxy_and_the_next_hermes_replaces_it(proxy, notes, home, tmp_path):
    """The upgrade changes no file of the proxy's own, and keeps each file's time, as uv and `rsync -a` do."""
    root, installed = Path(service.__file__).parents[2], tmp_path / "site" / "hermes_planner"
    for part in ("ops", "execution", "policy", "planner"):
        shutil.copytree(root / part, installed / part)
    for name in ("__init__.py", "__main__.py"):
        shutil.copy2(root / name, installed)

    def python(*arguments):
        command, env = [sys.executable, "-P", *arguments], os.environ | {"PYTHONPATH": str(installed.parent)}
        return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

    def problems():
        return python("-c", f"import pathlib, {health.__name__} as h; print(*h.report(pathlib.Path({str(home)!r}))[1])")

    def load_the_starter():
        plugin = f"runpy.run_path({str(home / 'plugins/planner-mcp/__init__.py')!r})"
        python("-c", f"import runpy, unittest.mock as m; {plugin}['register'](m.Mock())")

    proxy.configure(notes=notes)
    python("-m", "hermes_planner", "mcp", "share", "notes", "--apply")
    old, client = psutil.Process(proxy.running.pid), proxy.connect("notes")
    load_the_starter()
    assert alive(old) and problems() == "\n"

    changed = installed / "execution" / "processes.py"
    changed.write_text(changed.read_text() + "# New.\n")
    shutil.copystat(root / "execution" / "processes.py", changed)
    assert "older than this installation" in problems()
    load_the_starter()
    assert not alive(old) and problems() == "\n"
    assert int(client.call("pid")) in [process.pid for process in proxy.descendants()]


def test_unshare_stops_the_proxy_and_never_another_process(mcp, proxy, notes, home):
    proxy.configure(notes=notes)
    mcp("share", "notes", "--apply")
    running = proxy.running
    process = psutil.Process(running.pid)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other, pytest.raises(Refusal, match="not the MCP proxy"):
        service.stop(home, running._replace(pid=other.pid))
    assert mcp("unshare", "--apply")["proxy_stopped"] and not alive(process)
