"""Keeps Hermes from starting a linter or a language server after an edit.

They are not confined, and run what the project's files name: `npx tsc` runs a `bin` from package.json. The syntax
checks that Hermes makes in its own process stay. runner.py loads this file by its path, so it imports nothing of ours.
"""

from importlib import import_module


def turn_off() -> str | None:
    """For the rest of the process. If that cannot be done, gives the reason why the edit must not run."""
    try:
        # By way of the method, since later releases keep the table in another module.
        import_module("tools.file_operations").ShellFileOperations._check_lint.__globals__["LINTERS"].clear()
        servers = vars(import_module("agent.lsp"))
        if "get_service" not in servers:
            raise KeyError("get_service")
        servers["get_service"] = lambda: None
    except (ImportError, AttributeError, KeyError) as error:
        return f"not run, since the write gate cannot turn off this Hermes's unconfined checks after an edit: {error!r}"
    return None
