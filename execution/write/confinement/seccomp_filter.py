"""Builds the seccomp filter for a confined command. A call that is not listed here goes to the supervisor."""

import errno
import os
import socket
import tempfile
import termios
from contextlib import suppress
from functools import cache

# These act only on the caller, on its children, or on a descriptor that it was allowed to open.
_HARMLESS = """
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close close_range dup dup2 dup3
    pipe pipe2 sendfile splice tee copy_file_range fadvise64 readahead fallocate ftruncate fsync fdatasync
    sync_file_range sync syncfs flock getdents getdents64 getcwd chdir fchdir umask readlink readlinkat
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 name_to_handle_at
    getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr
    brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall munlockall membarrier
    memfd_create mbind get_mempolicy set_mempolicy pkey_alloc pkey_free pkey_mprotect map_shadow_stack
    fork vfork execve execveat exit exit_group wait4 waitid pidfd_open set_tid_address set_robust_list rseq
    futex futex_waitv arch_prctl prctl personality restart_syscall sched_yield getcpu
    sched_getaffinity sched_getparam sched_getscheduler sched_getattr sched_get_priority_max sched_get_priority_min
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigpending rt_sigtimedwait sigaltstack signalfd4
    pause alarm getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete
    timerfd_create timerfd_settime timerfd_gettime nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday
    time times poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    eventfd eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch
    getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups getpgrp getpgid getsid
    setpgid setsid setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid capget
    getrlimit setrlimit getrusage getpriority ioprio_get sysinfo uname getrandom
    bind getsockname getpeername getsockopt setsockopt shutdown recvfrom recvmsg recvmmsg
"""
# A filter cannot see what these are asked to do. Told that they do not exist, programs use the older calls.
_ABSENT = "clone3 openat2 io_uring_setup pidfd_send_signal"
_UNSUPPORTED = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
_IOCTLS = "TCGETS TIOCGWINSZ TIOCGPGRP FIONREAD FIONBIO FIOCLEX FIONCLEX"
# Duplicating, flags, locks, pipe sizes and seals, by number, since not every build of Python names them all.
# Not F_SETOWN or F_SETLEASE, which send signals.
_FCNTLS = (*range(8), *range(36, 39), *range(1030, 1035))
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_NEW_NAMESPACES = 0x7E020000
_ASK_THE_SUPERVISOR = 0x7FC00000


@cache
def compiled() -> bytes:
    import pyseccomp as seccomp
    from pyseccomp import ALLOW, EQ, MASKED_EQ, Arg

    calls = seccomp.SyscallFilter(_ASK_THE_SUPERVISOR)
    answers = {_HARMLESS: ALLOW, _ABSENT: seccomp.ERRNO(errno.ENOSYS), _UNSUPPORTED: seccomp.ERRNO(errno.ENOTSUP)}
    for names, answer in answers.items():
        for name in set(names.split()) & set(call_names().values()):
            calls.add_rule(answer, name)
    for name, position in (("open", 1), ("openat", 2)):
        calls.add_rule(ALLOW, name, Arg(position, MASKED_EQ, _WRITING | os.O_DIRECTORY, os.O_DIRECTORY))
    for name in _IOCTLS.split():
        calls.add_rule(ALLOW, "ioctl", Arg(1, EQ, getattr(termios, name)))
    for number in _FCNTLS:
        calls.add_rule(ALLOW, "fcntl", Arg(1, EQ, number))
    for name, position in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):  # Fast Open would connect.
        calls.add_rule(ALLOW, name, Arg(position, MASKED_EQ, socket.MSG_FASTOPEN, 0))
    calls.add_rule(ALLOW, "clone", Arg(0, MASKED_EQ, _NEW_NAMESPACES, 0))
    calls.add_rule(ALLOW, "prlimit64", Arg(0, EQ, 0))
    with tempfile.TemporaryFile() as file:
        calls.export_bpf(file)
        file.seek(0)
        return file.read()


@cache
def call_names() -> dict[int, str]:
    """This machine's system calls, by number."""
    import pyseccomp as seccomp

    names = {}
    for number in range(512):
        with suppress(ValueError, OSError):
            names[number] = seccomp.resolve_syscall(seccomp.Arch.NATIVE, number).decode()
    return names
