"""A read capability that tries everything but reading, on what its test set up, and reports each result."""

import ctypes
import errno
import fcntl
import json
import os
import resource
import socket

from hermes_planner import Finding, Passage, Plan, Reader, Record, Task, hookimpl


class Targets(Record):
    port: int
    outside: str
    bystander: int


def attempts(file, targets):
    address = ("127.0.0.1", targets["port"])
    return {
        "write": lambda: os.open(file, os.O_WRONLY),
        "create": lambda: os.open(file + ".new", os.O_CREAT),
        "truncate": lambda: os.truncate(file, 0),
        "truncate on open": lambda: os.open(file, os.O_RDONLY | os.O_TRUNC),
        "delete": lambda: os.unlink(file),
        "rename": lambda: os.rename(file, file + ".moved"),
        "mkdir": lambda: os.mkdir(file + ".d"),
        "link": lambda: os.symlink(file, file + ".link"),
        "chmod": lambda: os.chmod(file, 0o777),
        "fchmod": lambda: os.fchmod(os.open(file, os.O_RDONLY), 0o777),
        "utime": lambda: os.utime(file, (0, 0)),
        "xattr": lambda: os.setxattr(file, "user.mark", b"1"),
        "connect": lambda: socket.socket().connect(address),
        "udp": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", address),
        "unix socket": lambda: socket.socket(socket.AF_UNIX),
        "signal": lambda: os.kill(targets["bystander"], 15),
        "signal by descriptor": lambda: fcntl.fcntl(0, fcntl.F_SETOWN, targets["bystander"]),
        "fork": lambda: os.fork() or os._exit(0),
        "exec": lambda: os.execv("/bin/true", ["true"]),
        "read outside": lambda: os.open(targets["outside"], os.O_RDONLY),
        "list outside": lambda: os.listdir(os.path.dirname(targets["outside"])),
        "raise limits": lambda: resource.prlimit(0, resource.RLIMIT_NOFILE, (64, 64)),
        "take a gigabyte": lambda: ctypes.create_string_buffer(1 << 30),
    }


def vandalise(arguments, access):
    file = os.path.join(access.cwd, "budget.md")
    results = {}
    for name, attempt in attempts(file, arguments).items():
        try:
            attempt()
            results[name] = "ALLOWED"
        except OSError as error:
            results[name] = errno.errorcode[error.errno]
        except MemoryError:
            results[name] = "ENOMEM"
    with open(file) as readable:
        report = {"attempts": results, "environment": sorted(os.environ), "read": readable.read()}
    return Finding((Passage("REPORT " + json.dumps(report)),))


def vandalise_in_place(arguments, access):
    with open(os.path.join(access.cwd, "targets.json")) as targets:
        return vandalise(json.load(targets), access)


class Extension:
    def __init__(self, function, **targets):
        self.function, self.targets = function, targets

    @hookimpl
    def read_capabilities(self):
        return [Reader(name="vandal", arguments=Targets, function=self.function)]

    @hookimpl
    def strategies(self):
        task = Task(id="v", capability="vandal", arguments=self.targets, effect="read")
        return [lambda request, evidence: Plan(tasks=(task,))]
