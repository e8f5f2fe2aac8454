"""Starts a function of the package by this file's path, since the package may be on no sys.path."""

import json
import os
import pkgutil
import sys
from importlib.util import module_from_spec, spec_from_file_location

if __name__ == "__main__":
    setup = json.loads(sys.argv[1])
    sys.path += [folder for folder in setup["path"] if folder not in sys.path]
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    spec = spec_from_file_location("hermes_planner", os.path.join(root, "__init__.py"))
    assert spec and spec.loader
    sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])

    pkgutil.resolve_name(setup["function"])(**setup["arguments"])
