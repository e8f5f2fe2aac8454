"""Hermes scans a plugin before it installs it. One critical finding blocks that, even with --force."""

from pathlib import Path

import pytest
from rich.markup import render

ROOT = Path(__file__).parents[1]


@pytest.mark.later
def test_hermess_installer_accepts_us_and_the_setup_page_explains_what_it_asks_about():
    guard = pytest.importorskip("tools.plugin_guard", reason="Hermes 0.19.0 has no scan")
    scan = guard.scan_plugin(ROOT)
    assert [(found.pattern_id, found.file, found.line) for found in scan.findings if found.severity == "critical"] == []
    assert guard.should_allow_plugin_install(scan, force=True)[0]
    # The installer prints its report as markup, and dies on a quoted line that looks like a closing tag.
    render(guard.format_scan_report(scan))
    page = (ROOT / "docs" / "setup.md").read_text(encoding="utf-8")
    asked_about = {found.pattern_id for found in scan.findings if found.severity == "high"}
    assert {name for name in asked_about if f"`{name}`" not in page} == set()
