"""128 threads on one store, through kill -9, a full disk and a locked database.

Usage: python -m benchmarks.store_stress [ROUNDS [SEED]]
The disk is a small tmpfs in a private mount namespace, which `unshare` must be allowed to make.
"""

import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from hermes_planner.execution.receipts.entry import ReceiptEntry, new_receipt_id
from hermes_planner.execution.receipts.store import ReceiptStore, StoreError

PROCESSES, THREADS = 4, 32
_ME = [sys.executable, "-m", f"{__package__}.store_stress"]
_MOUNT = 'mount -t tmpfs -o size=128m tmpfs "$0" && exec "$@" "$0"'


def write_until_killed(folder: Path) -> None:
    """Prints each receipt's id once the store has acknowledged it, and `refused` for each that it did not."""

    def write() -> None:
        while True:
            receipt = new_receipt_id()
            fields: dict[str, Any] = {"actor": "stress", "capability": "stress", "rung": None, "evidence": []}
            entry = ReceiptEntry.opening(receipt, asked="x " * 200, decision="act", reason="", dry_run=False, **fields)
            try:
                ReceiptStore(folder).append(entry)
            except StoreError:
                receipt = "refused"
            os.write(1, f"{receipt}\n".encode())
            time.sleep(0.5)  # A writer never waits for the lock, so any faster they would never leave it free.

    for _ in range(THREADS):
        threading.Thread(target=write).start()


def stress(folder: Path, rounds: int, seed: int) -> dict[str, Any]:
    dice, store = random.Random(seed), ReceiptStore(folder)
    with tempfile.NamedTemporaryFile("ab") as log:

        def start() -> subprocess.Popen[bytes]:
            return subprocess.Popen([*_ME, "--write", folder], stdout=log)

        def wait_for(refusals: bool) -> None:
            seen, give_up_at = Path(log.name).stat().st_size, time.monotonic() + 60
            while not any((line == b"refused") == refusals for line in Path(log.name).read_bytes()[seen:].split()):
                if time.monotonic() > give_up_at:
                    raise TimeoutError("the writers made no progress")
                time.sleep(0.05)

        writers = [start() for _ in range(PROCESSES)]
        try:
            for _ in range(rounds):
                wait_for(refusals=False)
                time.sleep(dice.random())
                victim = writers.pop(dice.randrange(PROCESSES))
                victim.kill()
                victim.wait()
                writers.append(start())
                with closing(sqlite3.connect(store.path, timeout=0)) as db:
                    while not db.in_transaction:  # SQLite's own wait tries too seldom to get between such writers.
                        with suppress(sqlite3.OperationalError):
                            db.execute("BEGIN EXCLUSIVE")
                    time.sleep(dice.random())
                    with suppress(OSError), (folder / "ballast").open("wb", buffering=0) as ballast:
                        while ballast.write(bytes(1 << 20)):
                            pass
                wait_for(refusals=True)
                (folder / "ballast").unlink()
            wait_for(refusals=False)
        finally:
            for writer in writers:
                writer.kill()
                writer.wait()
        lines = Path(log.name).read_text().split()
    acknowledged = set(lines) - {"refused"}
    return {
        "rounds": rounds,
        "acknowledged": len(acknowledged),
        "refused": lines.count("refused"),
        "lost": len(acknowledged - {receipt.id for receipt in store.newest_first()}),
        "chain_problem": store.verify().problem,
    }


def measure(rounds: int = 30, seed: int = 1) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as disk:
        inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", _MOUNT, disk]
        result: dict[str, Any] = json.loads(subprocess.check_output([*inside, *_ME, "--on", str(rounds), str(seed)]))
    return result


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", folder]:
            write_until_killed(Path(folder))
        case ["--on", rounds, seed, folder]:
            print(json.dumps(stress(Path(folder), int(rounds), int(seed))))
        case numbers:
            print(json.dumps(measure(*map(int, numbers)), indent=2))
