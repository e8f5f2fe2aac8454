"""What the kernel knows about another process's sockets. See sock_diag(7)."""

import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _ANY = 4, 20, 2**32 - 1
_SHUTDOWN, _BOTH_WAYS = 6, b"\3"
_SHOW_TCP_INFO = _TCP_INFO = 2
_ESTABLISHED, _CONNECTING = "01", "02"


class Connection(NamedTuple):
    inode: int
    address: bytes
    port: int
    remote_address: bytes
    remote_port: int

    def quiet_since_answer(self) -> float | None:
        """Seconds since the far end had the last word. None if it has not had it, or if that is unknown."""
        family = socket.AF_INET if len(self.address) == 4 else socket.AF_INET6
        # The question is a struct inet_diag_req_v2. The answer is an inet_diag_msg of 72 bytes, then a tcp_info.
        question = struct.pack("=BBBxI", family, socket.IPPROTO_TCP, _SHOW_TCP_INFO, _ANY)
        question += struct.pack(
            "!HH16s16s4xII", self.port, self.remote_port, self.address, self.remote_address, _ANY, _ANY
        )
        with suppress(KeyError, struct.error):
            sent_ms, received_ms, received = struct.unpack_from("=44xI4xI72xQ", _ask(question, 72)[_TCP_INFO])
            return received_ms / 1000 if received and received_ms <= sent_ms else None
        return None


def inode_of(file: str) -> int | None:
    """For what a descriptor leads to, the socket's number. None if it is no socket."""
    return int(file.removeprefix("socket:[").removesuffix("]")) if file.startswith("socket:[") else None


def is_hung_up(inode: int) -> bool:
    """Whether a Unix socket is shut both ways. False for any other kind, and if the kernel will not say."""
    # The question is a struct unix_diag_req. The answer starts with a unix_diag_msg of 16 bytes.
    return _ask(struct.pack("=B3x5I", socket.AF_UNIX, _ANY, inode, 0, _ANY, _ANY), 16).get(_SHUTDOWN) == _BOTH_WAYS


def connections(*tables: str) -> list[Connection]:
    """The open connections in the texts of a process's `net/tcp` and `net/tcp6`."""
    rows = (line.split() for table in tables for line in table.splitlines()[1:])
    return [
        Connection(int(inode), *_end(local), *_end(remote))
        for _, local, remote, state, _, _, _, _, _, inode, *_ in rows
        if state in (_ESTABLISHED, _CONNECTING)
    ]


def _end(text: str) -> tuple[bytes, int]:
    address, _, port = text.partition(":")
    words = [int(address[start : start + 8], 16) for start in range(0, len(address), 8)]
    return struct.pack(f"={len(words)}I", *words), int(port, 16)


def _ask(question: bytes, fixed_size: int) -> dict[int, bytes]:
    """Asks the kernel, and gives the attributes that follow the fixed part of its answer."""
    with suppress(OSError), socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(struct.pack("=IHH8x", 16 + len(question), _SOCK_DIAG_BY_FAMILY, 1) + question)
        answer = kernel.recv(4096, socket.MSG_DONTWAIT)
        if struct.unpack_from("=4xH", answer) == (_SOCK_DIAG_BY_FAMILY,):
            return dict(_attributes(answer[16 + fixed_size :]))
    return {}


def _attributes(rest: bytes) -> Iterator[tuple[int, bytes]]:
    while rest:
        size, kind = struct.unpack_from("=HH", rest)
        yield kind, rest[4:size]
        rest = rest[(size + 3) // 4 * 4 :]
