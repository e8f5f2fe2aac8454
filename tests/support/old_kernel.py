"""Imported by a worker before it confines itself, this makes it use only Landlock ABI 1."""

import py_landlock.landlock

from support.vandal import vandalise

py_landlock.landlock.get_abi_version = lambda: 1

__all__ = ["vandalise"]
