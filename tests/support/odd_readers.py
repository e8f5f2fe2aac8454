"""Readers that misbehave, for the pool's tests."""

import os
import re
import threading

from hermes_planner import Finding, Passage

_meeting = threading.Barrier(3)


def pid(arguments, access):
    print("a stray print")
    return Finding((Passage(str(os.getpid())),))


def crash(arguments, access):
    os._exit(1)


def spin(arguments, access):
    re.match("(a+)+$", "a" * 80 + "b")  # Never ends, and never lets go of the GIL.


def meet(arguments, access):
    return Finding((Passage(str(_meeting.wait(timeout=20))),))
