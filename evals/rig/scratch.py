"""A throwaway Hermes that talks to nothing but a model on loopback."""

import json
import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from ...execution.installed.installation import hermes_version
from ...execution.processes import run
from ...execution.receipts.store import ReceiptStore
from ...execution.storage.home import data_folder
from ...policy.settings.flags import PREFIX

LIMIT_S = 180


class ScratchHermes:
    """A user's home, Hermes's home and a workspace, all under `folder`."""

    def __init__(self, folder: Path, model_url: str) -> None:
        self.user_home = folder / "user"
        # Not `.hermes`: under pytest, later releases take that for a real home and refuse to open its history.
        self.home = self.user_home / ".hermes-scratch"
        self.workspace = folder / "project"
        self.data = data_folder(self.home)
        self.executable = str(Path(sys.executable).with_name("hermes"))
        self.extra_environment: dict[str, str] = {}
        self.workspace.mkdir(parents=True)
        (self.home / "cache").mkdir(parents=True)
        self.config: dict[str, Any] = {}
        self.configure(
            model={
                "provider": "custom",
                "default": "scripted",
                "base_url": model_url,
                "api_key": "none",
                "context_length": 128_000,
            },
            plugins={"enabled": ["planner"], "auto_update_check_hours": 0},
            updates={"check": False},
            telemetry={"shared_metrics": {"enabled": False, "send": False, "offer_version": 2}},
            onboarding={"profile_build": "off", "seen": {"profile_build_offered": True}},
            nous={"guest": False},
            security={"tirith_enabled": False, "allow_lazy_installs": False},
            model_catalog={"enabled": False},
            agent={"environment_probe": False},
            lsp={"enabled": False},
            curator={"enabled": False},
            auxiliary={"title_generation": {"enabled": False}},
            # A background review would race the turn to be the model's latest request.
            memory={"nudge_interval": 0},
            skills={"creation_nudge_interval": 0},
        )
        # These three fetches have no switch; a fresh cache file suppresses each.
        checked = {"ts": time.time(), "behind": 0, "rev": None, "ver": hermes_version()}
        (self.home / ".update_check").write_text(json.dumps(checked))
        (self.home / "models_dev_cache.json").write_text('{"none": {"models": {}}}')
        (self.home / "cache" / "openrouter_model_metadata.json").write_text('{"none": {"context_length": 128000}}')

    def configure(self, **sections: Any) -> None:
        """Replace top-level sections of Hermes's config.yaml, of which JSON is a valid form."""
        self.config |= sections
        (self.home / "config.yaml").write_text(json.dumps(self.config, indent=2))

    def configure_planner(self, toml: str) -> None:
        self.data.mkdir(parents=True, exist_ok=True)
        (self.data / "config.toml").write_text(toml, encoding="utf-8")

    def environment(self, *flags: str) -> dict[str, str]:
        """A bare environment with the named flags on. No key or proxy of the caller's gets in."""
        return {
            "PATH": os.pathsep.join([str(Path(self.executable).parent), os.environ.get("PATH", os.defpath)]),
            "HOME": str(self.user_home),
            "HERMES_HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "AWS_EC2_METADATA_DISABLED": "true",
            "HERMES_DISABLE_LAZY_INSTALLS": "1",
            **{PREFIX + flag: "1" for flag in flags},
            **self.extra_environment,
        }

    def run(self, *arguments: str, flags: tuple[str, ...] = ()) -> CompletedProcess[str]:
        done = run([self.executable, *arguments], cwd=self.workspace, env=self.environment(*flags), limit_s=LIMIT_S)
        return CompletedProcess(arguments, done.status, done.text, done.stderr.decode(errors="replace"))

    def receipts(self) -> list[Mapping[str, Any]]:
        return [receipt.stored for receipt in ReceiptStore(self.data).newest_first()]
