"""Starts one shell command under Landlock and seccomp, and stays beside it as its supervisor.

It makes the system calls itself, since importing the libraries for them would take longer than most commands do.
"""

import _socket
import ctypes
import marshal
import os
import re
import struct
import sys

from . import REFUSED, STARTED, CommandLimits
from .supervisor import DEVICES, Supervisor, checked, libc

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _REFER, _TRUNCATE, _MAKE_DEVICE = 1 << 1, 1 << 13, 1 << 14, 1 << 6 | 1 << 11
_MAKE_AND_REMOVE = 0x1FF0
_CONNECT_TCP, _SOCKETS_AND_SIGNALS = 2, 3
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_SLAVE = 1, 32, 4096, 16384, 1 << 19
_SET_SUBREAPER, _NO_NEW_PRIVILEGES = 36, 38
_NEW_LISTENER, _WAIT_KILLABLE = 8, 32
# Root keeps its access to other users' files, and nothing else of its power.
_FILE_CAPABILITIES = 0b1111
_CWD_DESCRIPTOR = 199
# In a workspace, `export` and `source` last from one command to the next, but never reach Hermes's own shell.
_SCRIPT = f"""
[ -f "$TMPDIR/.exports" ] && . "$TMPDIR/.exports" 2>/dev/null
trap "pwd -P >&{_CWD_DESCRIPTOR}; export -p > '$2'" EXIT
eval "set --; $1"
"""


def main(folder: str) -> None:
    """Runs the command. `folder` holds the limits, and takes the log and the command's last directory."""
    with open(f"{folder}/limits", "rb") as file:
        limits = CommandLimits(**marshal.load(file))
    supervisor = Supervisor(limits, os.open(f"{folder}/log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600))
    try:
        if limits.read_only is not None:
            mount_read_only(limits.read_only)
            if libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", 0, b"size=256m") == 0:
                supervisor.scratch.append("/dev/shm")  # Python's multiprocessing keeps its locks there.
        checked(libc.prctl(_SET_SUBREAPER, 1, 0, 0, 0))
        ours, theirs = _socket.socketpair()
        if not (child := os.fork()):
            _become_the_command(limits, folder, supervisor, theirs)
        theirs.close()
        for _, _, descriptor in ours.recvmsg(1, _socket.CMSG_SPACE(4))[1]:
            supervisor.note(STARTED, "")
            os._exit(supervisor.watch(child, struct.unpack("i", descriptor)[0]))
    except OSError as error:
        supervisor.note(REFUSED, f"be confined ({error})")
    os._exit(126)


def mount_read_only(paths: list[str]) -> None:
    """Makes paths read-only, in a view of the file system that only this process and its children have."""
    user, group, cwd = os.geteuid(), os.getegid(), os.getcwd()
    if libc.unshare(_NEW_MOUNTS):
        checked(libc.unshare(_NEW_MOUNTS | _NEW_USERS))
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    checked(libc.mount(None, b"/", None, _MS_REC | _MS_SLAVE, None))
    for path in map(os.fsencode, paths):
        locked = os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
        checked(libc.mount(path, path, None, _MS_BIND | _MS_REC, None))
        checked(libc.mount(None, path, None, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | locked, None))
    os.chdir(cwd)  # It may lie under one of the new mounts.


def _become_the_command(limits: CommandLimits, folder: str, supervisor: Supervisor, channel: _socket.socket) -> None:
    environment = _environment(limits)
    os.dup2(os.open(f"{folder}/cwd", os.O_WRONLY | os.O_CREAT, 0o600), _CWD_DESCRIPTOR)
    checked(libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0))
    _restrict_files([*supervisor.scratch, *filter(None, [limits.workspace])])
    _drop_capabilities()
    for ignored_by_python in (13, 25):  # SIGPIPE and SIGXFSZ
        libc.signal(ignored_by_python, None)
    listener = _load_filter(limits)
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))])
    os.close(listener)
    exports = f"{limits.temporary}/.exports" if limits.workspace else os.devnull
    os.execve(limits.shell, ["bash", "-c", _SCRIPT, "bash", limits.command, exports], environment)


def _environment(limits: CommandLimits) -> dict[str, str]:
    inherited = dict(os.environ)
    if not limits.workspace:
        is_secret = re.compile(limits.secret_variable).search
        inherited = {name: value for name, value in inherited.items() if not is_secret(name)}
        inherited |= {"GIT_OPTIONAL_LOCKS": "0", "PYTHONDONTWRITEBYTECODE": "1"}
    caches = dict.fromkeys(("XDG_CACHE_HOME", "npm_config_cache"), f"{limits.temporary}/cache")
    quiet = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "npm_config_update_notifier": "false"}
    return inherited | caches | quiet | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), limits.temporary)


def _restrict_files(writable: list[str]) -> None:
    abi = checked(libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1))
    changing = _WRITE_FILE | _MAKE_AND_REMOVE | _REFER * (abi >= 2) | _TRUNCATE * (abi >= 3)
    handled = struct.pack("QQQ", changing, _CONNECT_TCP * (abi >= 4), _SOCKETS_AND_SIGNALS * (abi >= 6))
    rules = checked(libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    allowed = dict.fromkeys(writable, changing & ~_MAKE_DEVICE)
    for path, access in (allowed | dict.fromkeys(filter(os.path.exists, DEVICES), _WRITE_FILE)).items():
        checked(libc.syscall(_ADD_RULE, rules, 1, struct.pack("=Qi", access, os.open(path, os.O_PATH)), 0))
    checked(libc.syscall(_RESTRICT_SELF, rules, 0))


def _drop_capabilities() -> None:
    header, held = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    checked(libc.capget(header, held))
    kept = held[1] & _FILE_CAPABILITIES if os.geteuid() == 0 else 0
    checked(libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))


def _load_filter(limits: CommandLimits) -> int:
    """Loads the seccomp filter, and gives the descriptor on which the kernel asks the supervisor."""
    seccomp = next(number for number, name in limits.call_names.items() if name == "seccomp")
    code = ctypes.create_string_buffer(limits.seccomp_filter)
    program = struct.pack("HP", len(limits.seccomp_filter) // 8, ctypes.addressof(code))
    listener: int = libc.syscall(seccomp, 1, _NEW_LISTENER | _WAIT_KILLABLE, program)
    # Before Linux 5.19 there is no such wait.
    return listener if listener >= 0 else checked(libc.syscall(seccomp, 1, _NEW_LISTENER, program))


def try_a_mount(path: str) -> None:
    """Exits 0 where the kernel allows a read-only mount."""
    mount_read_only([path])
    sys.exit(not os.statvfs(path).f_flag & os.ST_RDONLY)
