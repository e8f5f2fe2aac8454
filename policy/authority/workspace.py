"""Says which folder may be approved as a workspace, and what in it stays held. Paths are absolute and resolved."""

import re
from collections.abc import Collection, Iterable

from .scope import CREDENTIAL_PATH, IN_A_PACKAGE, PACKAGES, credential_refusal, is_within

_SYSTEM_TREES = (
    "/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/var/spool",
    "/usr/bin", "/usr/lib", "/usr/libexec", "/usr/sbin", "/usr/share", "/usr/local/bin", "/usr/local/lib",
)  # fmt: skip
_SHARED_FOLDERS = ("/home", "/media", "/mnt", "/opt", "/srv", "/tmp", "/var/lib", "/var/log", "/var/tmp")
# Git, an editor, a CI service or another agent runs these, or takes orders from them, and is not confined.
_RUN_OUTSIDE = r"""(?ix:(?:^|/)(?:
      \.git/(?:(?:modules|worktrees)/.+/)?(?:hooks|config|config\.worktree|commondir|info/attributes)
    | \.git/(?:.+/)?git-rebase-todo | \.gitmodules | \.gitconfig | \.hg/hgrc | \.githooks | \.husky
    | \.pre-commit-config\.yaml | \.?lefthook\.ya?ml | \.github/(?:workflows|actions) | \.gitlab-ci\.yml | \.circleci
    | \.vscode | \.idea | \.devcontainer | \.direnv | \.?mise\.toml | \.(?:bash|zsh|vim|ex)rc | \.(?:bash_)?profile
    | \.hermes | \.claude | \.codex | \.cursor | \.cursorrules | \.mcp\.json | \.?(?:agents|claude|gemini|hermes)\.md
)(?:/|$)|(?:^|/)\.git$)"""
# An editor's linters and language servers are not confined, and run these or are steered by them.
_RUN_BY_A_LINTER = r"""(?x:(?:^|/)(?:
      node_modules/(?:\.bin|typescript) | \.?venv/(?:bin/python[^/]*|pyvenv\.cfg)
    | site-packages/(?:[^/]+\.pth|(?:site|user)customize(?:\.py)?)
)(?:/|$))"""
_STEERS_A_LINTER = r"""(?x:(?:^|/)(?:
      \.npmrc | (?:svelte|astro)\.config\.[cm]?[jt]s | build\.rs | \.cargo | rust-toolchain(?:\.toml)?
    | rust-analyzer\.toml | mix\.exs | build\.zig | (?:build|settings)\.gradle(?:\.kts)? | gradlew
    | hie\.yaml | \.clangd | \.luarc\.json
)(?:/|$))"""
NEVER_COPIED = f"(?s)^(?!{IN_A_PACKAGE}).*?{CREDENTIAL_PATH}"
"""The credential files that no approved workspace covers, and of which the undo store keeps no copy."""


def folder_refusal(
    folder: str, protected: Collection[str], homes: Collection[str], own_workspace: str, temporary: str
) -> str | None:
    """Why a folder may not be a workspace, or None. `own_workspace` is the one that Hermes keeps in its home."""
    if folder.rpartition("/")[0] == "/home" or any(is_within(home, folder) for home in homes):
        return "it is a home folder, or holds one"
    is_shared = any(is_within(other, folder) for other in (*_SHARED_FOLDERS, *_SYSTEM_TREES))
    if is_shared or any(is_within(folder, tree) for tree in _SYSTEM_TREES):
        return "it belongs to the system"
    if own := next((other for other in (*protected, temporary) if is_within(other, folder)), None):
        return f"it holds {own}, which Hermes or the planner depends on"
    if is_within(folder, own_workspace):
        return None
    # The system's Python has these as its prefix, and projects live in /usr/src too.
    if any(is_within(folder, other) for other in protected if other not in ("/usr", "/usr/local")):
        return "it belongs to Hermes or the planner"
    if any(folder.startswith(f"{home}/.") for home in homes) or re.search(_RUN_OUTSIDE, folder):
        return "it holds the settings of other programs"
    return credential_refusal(f"{folder}/") and "it may hold credentials"


def guarded_pattern(folder: str, run_from: Iterable[str]) -> str:
    """Matches the paths, relative to the folder, that its approval does not cover.

    Programs are started from the paths `run_from`, such as those in PATH.
    """
    inside = [re.escape(path[len(folder) + 1 :]) for path in run_from if path.startswith(f"{folder}/")]
    named = f"^(?!{PACKAGES}).*?(?:{_RUN_OUTSIDE}|{_STEERS_A_LINTER}|{CREDENTIAL_PATH})"
    return "(?s)" + "|".join([named, _RUN_BY_A_LINTER, *(f"^{path}(?:/|$)" for path in inside)])
