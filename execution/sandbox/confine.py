"""Has the kernel take away everything but reading.

Landlock decides which files can be opened, and ABI 1 is enough for that. A seccomp allowlist refuses all else,
including what Landlock leaves open: chmod, utime, truncation, sockets, signals and new processes.
"""

import ctypes
import ctypes.util
import errno
import fcntl
import glob
import os
import platform
import resource
import sys
import termios
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

MEMORY_LIMIT = 512 << 20
LOW_PRIORITY = 10

_HARMLESS_CALLS = """
    read readv pread64 write writev lseek _llseek close getdents64 getcwd readlink readlinkat
    stat stat64 lstat lstat64 fstat fstat64 newfstatat fstatat64 statx statfs statfs64 access faccessat faccessat2
    brk mmap mmap2 munmap mremap mprotect madvise
    futex futex_time64 set_robust_list rseq sched_yield sched_getaffinity exit exit_group restart_syscall
    rt_sigaction rt_sigprocmask rt_sigreturn sigreturn sigaltstack
    poll ppoll select _newselect pselect6 nanosleep clock_nanosleep clock_gettime clock_gettime64 gettimeofday
    getpid gettid getuid geteuid getgid getegid getrandom
"""
# Landlock decides where these may act.
_WRITING_CALLS = "pwrite64 ftruncate ftruncate64 fsync fdatasync unlink unlinkat rename renameat renameat2"
# To start a program and wait for it, and what its loader needs.
_PROGRAM_CALLS = """
    execve vfork wait4 pipe2 dup2 dup3 chdir arch_prctl set_tid_address set_tls getrlimit ugetrlimit uname sysinfo time
"""
_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache")
# SQLite takes read locks. F_SETOWN and F_SETLEASE would send signals.
_HARMLESS_FCNTLS = (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_GETLK, fcntl.F_SETLK)
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_CLONE_THREAD = 0x10000
_CLONE_VFORK = 0x4000
_PR_GET_SECCOMP = 21


class Confinement(NamedTuple):
    landlock_abi: int
    """0 without Landlock."""
    seccomp: bool
    cause: str | None = None
    """Where something other than the kernel is in the way."""

    @property
    def problem(self) -> str | None:
        if self.cause:
            return self.cause
        if not self.landlock_abi:
            return "this kernel offers no Landlock"
        return None if self.seccomp else "this kernel offers no seccomp filters"


class Extras(NamedTuple):
    """What one kind of process needs beyond reading. None of them lets it open a socket or send a signal."""

    hatch: int | None = None
    """A Unix socket on which it may receive descriptors."""
    listener: int | None = None
    """A socket on which it may accept connections, to answer them."""
    writable: str | None = None
    """The one folder in which it may make, write and remove files. It may also step down to `LOW_PRIORITY`."""
    program: str | None = None
    """The one program that it may start. That inherits these limits, and cannot fork."""


_NO_EXTRAS = Extras()


@cache
def available_confinement() -> Confinement:
    """Asks the kernel which confinement it offers, without confining the caller."""
    if sys.platform != "linux":
        return Confinement(0, False, f"{sys.platform} has no Landlock")
    import py_landlock

    abi, cause = 0, None
    with suppress(py_landlock.LandlockError, OSError):
        abi = int(py_landlock.get_abi_version())
    seccomp = ctypes.CDLL(None).prctl(_PR_GET_SECCOMP, 0, 0, 0, 0) >= 0
    try:
        ctypes.CDLL("libseccomp.so.2")
    except OSError:
        seccomp, cause = False, "the system's libseccomp is missing (on Debian: apt-get install libseccomp2)"
    # Both bindings look for their library through glibc's tools.
    if platform.libc_ver()[0] != "glibc" and not (abi and ctypes.util.find_library("seccomp")):
        seccomp, cause = False, "this Python uses musl, where Landlock's and seccomp's libraries are not found"
    elif not abi and platform.machine() not in ("x86_64", "aarch64"):
        cause = f"the Landlock library does not support {platform.machine()}"
    return Confinement(abi, seccomp, cause)


def confinement_obstacle(allow_unconfined: bool) -> str | None:
    """Why no read may run on this machine, if none may."""
    return None if allow_unconfined else available_confinement().problem


def restrict(readable: Iterable[str], required: bool, extras: Extras = _NO_EXTRAS) -> None:
    """Confines this process for good. It must still have one thread, and can import nothing afterwards."""
    load_filter = system_call_filter(extras)
    available = available_confinement()
    if required and available.problem:
        raise OSError(available.problem)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        inherited = resource.getrlimit(resource.RLIMIT_AS)[1]
        limit = MEMORY_LIMIT if inherited == resource.RLIM_INFINITY else min(inherited, MEMORY_LIMIT)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    if available.landlock_abi:
        _restrict_files(readable, extras.writable, extras.program)
    if load_filter:
        load_filter()


def _restrict_files(readable: Iterable[str], writable: str | None, program: str | None) -> None:
    from py_landlock import AccessFs, Landlock

    rules = Landlock(strict=False)
    for path in filter(os.path.exists, [*readable, *(_LIBRARIES if program else ())]):
        access = AccessFs.READ_FILE | AccessFs.READ_DIR if os.path.isdir(path) else AccessFs.READ_FILE
        rules.add_path_rule(path, access=access)
    if writable:
        changing = AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.MAKE_REG | AccessFs.REMOVE_FILE
        rules.add_path_rule(writable, access=AccessFs.READ_FILE | AccessFs.READ_DIR | changing)
    if program:
        for path in (program, *glob.glob("/lib*/ld-*.so*")):
            rules.add_path_rule(path, access=AccessFs.READ_FILE | AccessFs.EXECUTE)
        rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
    rules.apply()


@cache
def system_call_filter(extras: Extras) -> Callable[[], None] | None:
    """The function that loads the filter. Building it is slow, so a process that forks workers does that once."""
    if not available_confinement().seccomp:
        return None
    import pyseccomp as seccomp

    calls = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    for name in _HARMLESS_CALLS.split():
        calls.add_rule(seccomp.ALLOW, name)
    # Before ABI 3, Landlock lets O_TRUNC empty any file that may be read.
    refused_flags = os.O_TRUNC if extras.writable else _WRITING_FLAGS
    if extras.program:  # Git does not start unless it can open /dev/null so. Landlock allows no other file.
        refused_flags &= ~os.O_RDWR
    for name, flags_position in (("open", 1), ("openat", 2)):
        calls.add_rule(seccomp.ALLOW, name, seccomp.Arg(flags_position, seccomp.MASKED_EQ, refused_flags, 0))
    for command in _HARMLESS_FCNTLS:
        calls.add_rule(seccomp.ALLOW, "fcntl", seccomp.Arg(1, seccomp.EQ, command))
    calls.add_rule(seccomp.ALLOW, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
    # A filter cannot see clone3's flags. On ENOSYS, glibc starts threads with clone.
    calls.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    _allow_extras(calls, extras)
    load: Callable[[], None] = calls.load
    return load


def _allow_extras(calls: Any, extras: Extras) -> None:
    from pyseccomp import ALLOW, EQ, MASKED_EQ, Arg

    if extras.hatch is not None:
        calls.add_rule(ALLOW, "recvmsg", Arg(0, EQ, extras.hatch))
    if extras.listener is not None:
        calls.add_rule(ALLOW, "accept4", Arg(0, EQ, extras.listener))
        for name in ("recvfrom", "getsockname", "shutdown"):
            calls.add_rule(ALLOW, name)
        # With an address, TCP Fast Open would make this a way to connect.
        calls.add_rule(ALLOW, "sendto", Arg(4, EQ, 0))
        calls.add_rule(ALLOW, "ioctl", Arg(1, EQ, termios.FIONBIO))
    if extras.program:
        for name in _PROGRAM_CALLS.split():
            calls.add_rule(ALLOW, name)
        calls.add_rule(ALLOW, "clone", Arg(0, MASKED_EQ, _CLONE_VFORK, _CLONE_VFORK))
        calls.add_rule(ALLOW, "prlimit64", Arg(2, EQ, 0))
    if extras.writable:
        for name in _WRITING_CALLS.split():
            calls.add_rule(ALLOW, name)
        calls.add_rule(ALLOW, "setpriority", Arg(0, EQ, os.PRIO_PROCESS), Arg(1, EQ, 0), Arg(2, EQ, LOW_PRIORITY))
