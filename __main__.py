import sys

if not __package__:
    # Started by its path: Hermes's plugin installer puts the package nowhere on sys.path.
    from importlib.util import module_from_spec, spec_from_file_location

    spec = spec_from_file_location("hermes_planner", __file__.replace("__main__.py", "__init__.py"))
    assert spec and spec.loader
    sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])

from hermes_planner.ops.cli import main

raise SystemExit(main())
