"""Answers the kernel's questions about a confined command, logs what it refuses, and saves what is to be changed.

Landlock refuses in silence, and a command can hide the error. So seccomp shows each call that could change something
to this process first. A path can be swapped after it was looked at, so letting a call go on is never the protection:
Landlock is. What Landlock does not cover, such as chmod, is done here on the command's behalf.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import errno
import fcntl
import os
import re
import select
import stat
import struct

from . import ENDED, REFUSED, WITHHELD, CommandLimits
from .copies import Copier, entry_path, status_of, walk

libc = ctypes.CDLL(None, use_errno=True)
DEVICES = ("/dev/null", "/dev/zero", "/dev/full")
_RECEIVE, _SEND, _QUESTION = 0xC0502100, 0xC0182101, struct.Struct("QIIiIQ6Q")
_GO_ON, _DONE = -1, 0
"""Any other answer is an error number."""
_AT_CWD, _NO_FOLLOW = -100, 0x100
_PIDFD_OPEN = 434  # A Python that was built for old systems, such as conda's, has no `os.pidfd_open`.
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Programs try these as a matter of course, and do as well without.
_OPTIONAL_FILES, _OPTIONAL_FOLDER = ("/dev/tty", "/index.lock", "/.config", "/.config/procps"), "/__pycache__"
_NAME_SERVICES = (b"/nscd/", b"/systemd/userdb/", b"/sss/pipes/")
_OWN_FILES = {"/proc/self/": "", "/proc/thread-self/": "", "/dev/fd/": "fd/"}
_STREAMS = {"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}
# For each path that a call makes or removes: which arguments hold its folder's descriptor, and its name.
_MAKES = {
    "mkdir": (None, 0), "mkdirat": (0, 1), "mknod": (None, 0), "mknodat": (0, 1),
    "symlink": (None, 1), "symlinkat": (1, 2), "link": (None, 1), "linkat": (2, 3),
}  # fmt: skip
_REMOVES = {"unlink": (None, 0), "rmdir": (None, 0), "unlinkat": (0, 1)}
# And which argument starts the new value, and which holds the flags.
_ALTERS = {
    "chmod": (None, 0, 1, None), "fchmod": (0, None, 1, None), "fchmodat": (0, 1, 2, None), "fchmodat2": (0, 1, 2, 3),
    "chown": (None, 0, 1, None), "lchown": (None, 0, 1, None), "fchown": (0, None, 1, None), "fchownat": (0, 1, 2, 4),
    "utimensat": (0, 1, 2, 3), "truncate": (None, 0, 1, None),
}  # fmt: skip
_SIGNALS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
_TUNES = {"sched_setaffinity": 0, "sched_setscheduler": 0, "sched_setparam": 0, "prlimit64": 0, "setpriority": 1}


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class SystemCall:
    def __init__(self, name: str, pid: int, arguments: list[int]) -> None:
        self.name, self.pid, self.arguments = name, pid, arguments

    def number(self, index: int) -> int:
        return ctypes.c_int(self.arguments[index]).value

    def memory(self, index: int, size: int) -> bytes:
        descriptor = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            return os.pread(descriptor, size, self.arguments[index])
        finally:
            os.close(descriptor)

    def path(self, folder: int | None, name: int | None) -> str:
        """A path among the arguments, as this process can reach it."""
        text = "" if name is None or not self.arguments[name] else os.fsdecode(self.memory(name, 4096).split(b"\0")[0])
        text = _STREAMS.get(text, text)
        for prefix, place in _OWN_FILES.items():
            if text.startswith(prefix):
                return f"/proc/{self.pid}/{place}{text.removeprefix(prefix)}"
        if text.startswith("/"):
            return text
        start = "cwd" if folder is None or self.number(folder) == _AT_CWD else f"fd/{self.number(folder)}"
        return f"/proc/{self.pid}/{start}{text and '/'}{text}"

    def entry(self, folder: int | None, name: int | None) -> str:
        return entry_path(self.path(folder, name))


class Supervisor:
    def __init__(self, limits: CommandLimits, log: int) -> None:
        self._limits, self._log = limits, log
        self._noted: set[tuple[str, str]] = set()
        self.scratch = [limits.temporary]
        self._saved: set[str] = {limits.workspace or ""}
        if limits.copying:
            self._earlier_versions = os.open(limits.copying[0], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            self._copier = Copier(*limits.copying[1])

    def note(self, kind: str, text: str) -> None:
        if (kind, text) not in self._noted:
            self._noted.add((kind, text))
            os.write(self._log, os.fsencode(f"{kind} {text}\0"))

    def watch(self, child: int, listener: int) -> int:
        """Answers for the command until it ends, and gives its exit status. Nothing that it started outlives it."""
        for ending in (_signal.SIGTERM, _signal.SIGHUP, _signal.SIGINT):
            _signal.signal(ending, lambda number, _: os.kill(child, _signal.SIGKILL))
        try:
            ends = [checked(libc.syscall(_PIDFD_OPEN, pid, 0)) for pid in (child, self._limits.owner)]
            while select.select([listener, *ends], [], [])[0] == [listener]:
                self._answer_next(listener)
        finally:
            os.kill(child, _signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            _end_the_rest()
            if self._limits.copying:
                self._copier.sync()
            self.note(ENDED, "")
        return status if status >= 0 else 128 - status

    def _answer_next(self, listener: int) -> None:
        question = bytearray(_QUESTION.size)
        try:
            fcntl.ioctl(listener, _RECEIVE, question)
            id, pid, _, number, _, _, *arguments = _QUESTION.unpack(question)
            call = SystemCall(self._limits.call_names.get(number, ""), pid, arguments)
            try:
                answer = self._answer(call)
            except (OSError, OverflowError):
                answer = self._refuse(f"make a {call.name} call that could not be checked")
            fcntl.ioctl(listener, _SEND, struct.pack("QqiI", id, 0, -max(answer, 0), answer == _GO_ON))
        except (FileNotFoundError, InterruptedError):  # The caller was ended meanwhile.
            pass

    def _answer(self, call: SystemCall) -> int:
        name = call.name
        if name in ("open", "openat", "creat"):
            flags = os.O_CREAT | os.O_WRONLY if name == "creat" else call.number(1 if name == "open" else 2)
            path = call.path(0, 1) if name == "openat" else call.path(None, 0)
            return self._open_to_write(path, flags) if flags & _WRITING else self._open_to_read(path)
        if name in _MAKES:
            return _GO_ON if os.path.lexists(path := call.entry(*_MAKES[name])) else self._change(path)
        if name in _REMOVES:
            # Git tidies up by trying to remove each folder above a file.
            path = call.entry(*_REMOVES[name])
            return self._change(path) if os.path.lexists(path) and not _has_entries(path) else _GO_ON
        if name.startswith("rename"):
            places = ((None, 0), (None, 1)) if name == "rename" else ((0, 1), (2, 3))
            old, new = (call.entry(*place) for place in places)
            answer = max(self._change(old), self._change(new))
            # Both ways, since a rename can also exchange the two.
            return max(self._move(old, new), self._move(new, old)) if answer == _GO_ON else answer
        if name in _ALTERS:
            return self._alter(call, *_ALTERS[name])
        if name in _SIGNALS:
            target = abs(call.number(0)) or os.getpgid(call.pid)
            is_harmless = call.number(2 if "tg" in name else 1) == 0 or not os.path.exists(f"/proc/{target}")
            is_harmless &= call.number(0) > 0  # A group outlives its leader.
            return _GO_ON if is_harmless or _is_ours(target) else self._refuse("signal another process")
        if name in _TUNES:
            target, is_one = call.number(_TUNES[name]), name != "setpriority" or call.number(0) == os.PRIO_PROCESS
            return _GO_ON if is_one and _is_ours(target or call.pid) else self._refuse("change another process")
        if name in ("socket", "socketpair", "connect", "listen"):
            return self._network(call)
        if name in ("ioctl", "fcntl"):  # Programs probe with these, and take no for an answer.
            return errno.ENOTTY if name == "ioctl" else errno.EINVAL
        return self._refuse(f"make the system call {name}") if name else errno.ENOSYS

    def _refuse(self, what: str) -> int:
        self.note(REFUSED, what)
        return errno.EACCES

    def _open_to_read(self, path: str) -> int:
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError:
            return _GO_ON
        real, is_file = os.readlink(f"/proc/self/fd/{descriptor}"), not stat.S_ISDIR(os.fstat(descriptor).st_mode)
        os.close(descriptor)
        # Dotfile managers make `.netrc` a link to a file of any name.
        names = [real, entry_path(path)] if os.path.islink(path) else [real]
        if is_file and any(re.search(self._limits.unreadable, name) for name in names):
            self.note(WITHHELD, real)
            return errno.EACCES
        return _GO_ON

    def _open_to_write(self, path: str, flags: int) -> int:
        real = os.path.realpath(path)
        if flags & os.O_TRUNC and not flags & os.O_ACCMODE:  # Older Landlock takes this for a read.
            return self._refuse(f"change {real}")
        is_a_pipe = real.startswith("/proc/") and "/fd/pipe:[" in real
        if real in DEVICES or is_a_pipe or not os.path.exists(os.path.dirname(real) if flags & os.O_CREAT else real):
            return _GO_ON
        return self._change(real, in_place=True)

    def _is_scratch(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{folder}/") for folder in self.scratch)

    def _change(self, path: str, in_place: bool = False, only_its_times: bool = False) -> int:
        if self._is_scratch(path):
            return _GO_ON
        workspace = self._limits.workspace
        if not (workspace and f"{path}/".startswith(f"{workspace}/")):
            is_optional = path.endswith(_OPTIONAL_FILES) or _OPTIONAL_FOLDER in path
            return errno.EACCES if is_optional else self._refuse(f"change {path}")
        if re.search(self._limits.guarded, path[len(workspace) + 1 :]):
            return self._refuse(f"change {path}")
        if in_place and os.path.isfile(path) and os.stat(path).st_nlink > 1:
            return self._refuse(f"change {path}, which has a second name elsewhere")
        return _GO_ON if only_its_times else self._save(path)

    def _move(self, source: str, target: str) -> int:
        """Saves all that a moved folder takes along. A credential file has no copy, so it has to stay where it is."""
        if os.path.islink(source) or not os.path.isdir(source) or all(map(self._is_scratch, (source, target))):
            return _GO_ON
        for path, status in walk(source):
            for end in (path, target + path[len(source) :]):
                if self._is_scratch(end):
                    continue
                if stat.S_ISREG(status.st_mode) and self._copier.is_credential(end):
                    return self._refuse(f"change {end}")
                if (answer := self._save(end)) != _GO_ON:
                    return answer
        return _GO_ON

    def _save(self, path: str) -> int:
        """Notes what a file was, before the command's first change to it."""
        if path not in self._saved:
            added, status = self._copier.added, status_of(path)
            if status and stat.S_ISREG(status.st_mode) and self._copier.is_credential(path):
                return self._refuse(f"change {path}")  # It would have no copy. An install may still make a new one.
            try:
                version = self._copier.save(path, status) if status else ("", "", 0, 0, 0)
            except OSError as error:
                return self._refuse(f"change {path}, which could not be saved for undo ({error.strerror})")
            note = "".join(f"{item}\0" for item in (path, *version, self._copier.added - added))
            os.write(self._earlier_versions, os.fsencode(note))
            self._saved.add(path)
        return _GO_ON

    def _alter(self, call: SystemCall, folder: int | None, name: int | None, value: int, flags: int | None) -> int:
        """Changes a file's mode, owner, times or size, through a descriptor, so that it is the file that was judged."""
        is_named = name is not None and call.arguments[name] and call.memory(name, 1) != b"\0"
        keeps_link = is_named and (call.name == "lchown" or (flags is not None and call.number(flags) & _NO_FOLLOW))
        try:
            descriptor = os.open(call.path(folder, name), os.O_PATH | (os.O_NOFOLLOW if keeps_link else 0))
        except OSError as error:
            return error.errno or errno.EACCES
        try:
            held = f"/proc/self/fd/{descriptor}"
            only_its_times = call.name == "utimensat"
            if (answer := self._change(os.readlink(held), not only_its_times, only_its_times)) != _GO_ON:
                return answer
            if "chmod" in call.name:
                os.chmod(held, call.number(value) & 0o7777 & ~stat.S_ISUID)
            elif "chown" in call.name:
                os.chown(held, call.number(value), call.number(value + 1))
            elif call.name == "truncate":
                os.truncate(held, call.arguments[value])
            else:
                times = call.memory(value, 32) if call.arguments[value] else None
                checked(libc.utimensat(_AT_CWD, held.encode(), times, 0))
        except OSError as error:
            return error.errno or errno.EACCES
        finally:
            os.close(descriptor)
        return _DONE

    def _network(self, call: SystemCall) -> int:
        """Refuses the network. A stream socket may be made, since it reaches nothing until it connects or listens."""
        if call.name == "connect":
            address = call.memory(1, min(call.number(2), 110))
            if struct.unpack_from("H", address.ljust(2))[0] == _socket.AF_UNIX:
                is_optional = any(service in address for service in _NAME_SERVICES)
                return errno.ENOENT if is_optional else self._refuse("connect to a local service")
        elif call.name != "listen":
            family, kind, protocol = call.number(0), call.number(1) & 0xF, call.number(2)
            is_local = family == _socket.AF_UNIX and kind in (_socket.SOCK_STREAM, _socket.SOCK_SEQPACKET)
            is_tcp = family in (_socket.AF_INET, _socket.AF_INET6) and kind == _socket.SOCK_STREAM
            if is_local or (is_tcp and protocol in (0, _socket.IPPROTO_TCP)):
                return _GO_ON
            if family == _socket.AF_NETLINK:  # The C library asks before any look-up.
                return errno.EACCES
        return self._refuse("use the network")


def _has_entries(path: str) -> bool:
    if os.path.islink(path) or not os.path.isdir(path):
        return False
    with os.scandir(path) as entries:
        return any(entries)


def _parent_of(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return int(file.read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0


def _is_ours(pid: int) -> bool:
    while pid > 1:
        if (pid := _parent_of(pid)) == os.getpid():
            return True
    return False


def _end_the_rest() -> None:
    """Kills whatever the command left behind, which has become this process's child."""
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
                    if _parent_of(pid) == os.getpid():
                        os.kill(pid, _signal.SIGKILL)
    except ChildProcessError:
        pass
