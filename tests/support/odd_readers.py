"""Readers that misbehave, for the workers' tests."""

import os
import re
import threading

from hermes_planner import Finding, Passage

SERVER = os.getpid()
_meeting = threading.Barrier(3)


def pid(arguments, access):
    print("a stray print")
    return Finding((Passage(str(os.getpid())),))


def server_pid(arguments, access):
    return Finding((Passage(str(SERVER)),))


def crash(arguments, access):
    os._exit(1)


def spin(arguments, access):
    os.closerange(3, 100)  # Its lifeline too.
    spin_connected(arguments, access)


def spin_connected(arguments, access):
    re.match("(a+)+$", "a" * 80 + "b")  # Never ends, and never lets go of the GIL.


def meet(arguments, access):
    return Finding((Passage(str(_meeting.wait(timeout=20))),))
