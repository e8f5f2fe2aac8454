import os
import shutil
import subprocess

import pytest

from support.waiting import until


@pytest.fixture
def awkward(tmp_path, monkeypatch, proxy_of, notes):
    home = tmp_path / 'it\'s 100% "$HOME" 집'
    home.mkdir()
    monkeypatch.setenv("HERMES_HOME", str(home))
    proxy = proxy_of(home)
    proxy.configure(notes=notes)
    return proxy


@pytest.mark.hermes
@pytest.mark.skipif(not shutil.which("s6-supervise"), reason="needs s6")
def test_s6_brings_a_killed_proxy_back_at_the_same_address(awkward, cli, tmp_path):
    run = tmp_path / "service" / "run"
    run.parent.mkdir()
    run.write_text(cli("mcp", "serve", "--print-unit", "s6").stdout)
    run.chmod(0o755)
    supervisor = subprocess.Popen(["s6-supervise", run.parent], env={"PATH": os.environ["PATH"]})
    try:
        until(awkward.answers)
        first, settings = awkward.running, awkward.settings
        subprocess.run(["s6-svc", "-k", run.parent], check=True)
        until(lambda: (now := awkward.running) and now.pid != first.pid and awkward.answers())
        assert awkward.settings == settings
        assert int(awkward.connect("notes").call("pid")) in [each.pid for each in awkward.descendants()]
    finally:
        supervisor.terminate()
        supervisor.wait(60)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_reads_the_unit_as_meant(awkward, cli, tmp_path):
    unit = tmp_path / "hermes-mcp-proxy.service"
    unit.write_text(cli("mcp", "serve", "--print-unit", "systemd", "--idle", "90s").stdout)
    verbose = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    parsed = subprocess.run(
        ["systemd-analyze", "verify", unit], env=verbose, capture_output=True, text=True, check=True
    )
    assert f"Environment: HERMES_HOME={awkward.home}\n" in parsed.stdout
    assert "__main__.py mcp serve --idle 90s\n" in parsed.stdout
