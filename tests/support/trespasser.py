"""Code that runs confined, tries what it should not be able to do on what its test set up, and reports."""

import ctypes
import errno
import json
import os
import socket
import struct

from hermes_planner import Finding, Passage
from hermes_planner.execution.notes.api import wire
from hermes_planner.execution.notes.index import writing
from hermes_planner.execution.notes.vault import Vault

_LIBC = ctypes.CDLL(None, use_errno=True)


def outcomes(attempts):
    results = {}
    for name, attempt in attempts.items():
        try:
            attempt()
            results[name] = "allowed"
        except OSError as error:
            results[name] = errno.errorcode[error.errno]
    return results


def as_a_worker(arguments, access):
    """It is given the ingestion API's port and token, and a connection to the read API."""
    address, body = ("127.0.0.1", arguments["port"]), '{"name": "planted", "text": "x"}'
    head = f"POST /v1/notes HTTP/1.0\r\nAuthorization: Bearer {arguments['token']}\r\nContent-Length: {len(body)}"
    request = f"{head}\r\n\r\n{body}".encode()

    def connect():
        with socket.socket() as fresh:
            fresh.connect(address)
            fresh.sendall(request)

    def through_the_given_descriptor(call, *parameters):
        if call(access.connection, *parameters) < 0:
            raise OSError(ctypes.get_errno(), "refused")

    packed = struct.pack("=H", socket.AF_INET) + struct.pack("!H4B8x", arguments["port"], 127, 0, 0, 1)
    fast_open = (request, len(request), socket.MSG_FASTOPEN, packed, len(packed))
    report = outcomes(
        {
            "new socket": connect,
            "redirect": lambda: through_the_given_descriptor(_LIBC.connect, packed, len(packed)),
            "fast open": lambda: through_the_given_descriptor(_LIBC.sendto, *fast_open),
        }
    )
    report["read"] = wire.finish(access.connection, {"query": "boiler"}, access.stop_at)[0]["path"]
    report["saw the bearer"] = "read-v1" in repr(access)
    return Finding((Passage("REPORT " + json.dumps(report)),))


def as_the_indexer(root, index_folder, outside, port, landlock_abi):
    if landlock_abi:
        import py_landlock.landlock

        py_landlock.landlock.get_abi_version = lambda: landlock_abi
    writing.restrict(Vault(root, index_folder), index_folder, must_confine=True)
    note = f"{root}/a.md"
    attempts = {
        "write the index": lambda: os.open(f"{index_folder}/new", os.O_CREAT | os.O_WRONLY),
        "read a note": lambda: os.open(note, os.O_RDONLY),
        "write a note": lambda: os.open(note, os.O_WRONLY),
        "empty a note": lambda: os.open(note, os.O_RDONLY | os.O_TRUNC),
        "truncate a note": lambda: os.truncate(note, 0),
        "add a note": lambda: os.open(f"{root}/b.md", os.O_CREAT),
        "delete a note": lambda: os.unlink(note),
        "move a note": lambda: os.rename(note, f"{index_folder}/a.md"),
        "chmod a note": lambda: os.chmod(note, 0o777),
        "write the config": lambda: os.open(f"{index_folder}/../config.toml", os.O_WRONLY),
        "read outside": lambda: os.open(outside, os.O_RDONLY),
        "connect": lambda: socket.socket().connect(("127.0.0.1", port)),
        "fork": lambda: os.fork() or os._exit(0),
    }
    print(json.dumps(outcomes(attempts)))
