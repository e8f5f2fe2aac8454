"""The layout of receipts.db. `summaries` derives every other table from `entries` and `details`."""

# A reader holds writers up, so long reads go page by page.
PAGE = 200
NO_DELETE = "CREATE TRIGGER no_delete BEFORE DELETE ON entries BEGIN SELECT RAISE(ABORT, 'receipts are immutable'); END"
# `total` counts the bytes of all detail so far, so that the size of what is left takes no scan.
DETAILS = "TABLE details (seq INTEGER PRIMARY KEY, total INTEGER NOT NULL, packed BLOB NOT NULL)"
MIGRATIONS = [
    [
        """CREATE TABLE entries (
            seq INTEGER PRIMARY KEY AUTOINCREMENT,
            receipt TEXT NOT NULL,
            phase TEXT NOT NULL CHECK (phase IN ('open', 'close')),
            body TEXT NOT NULL,
            hash TEXT NOT NULL,
            UNIQUE (receipt, phase))""",
        "CREATE TRIGGER no_update BEFORE UPDATE ON entries BEGIN SELECT RAISE(ABORT, 'receipts are immutable'); END",
        NO_DELETE,
        """CREATE TABLE turns (
            seq INTEGER PRIMARY KEY, time, decision, cause, outcome, arm, holdout,
            model_calls, input_tokens, briefing_chars, held_ms, saved_calls, avoidable_calls)""",
        """CREATE TABLE tallies (
            seq INTEGER, capability, planned, confirmed, actual, foreseen, briefed, read_again,
            PRIMARY KEY (seq, capability)) WITHOUT ROWID""",
        # Each turn asks for a capability's newest evidence, however long ago that was.
        "CREATE INDEX judged ON tallies (capability, seq) WHERE planned > 0",
        "CREATE INDEX briefed ON tallies (capability, seq) WHERE briefed > 0",
        """CREATE TABLE misses (
            seq INTEGER, kind, capability, subject, PRIMARY KEY (seq, kind, capability, subject)) WITHOUT ROWID""",
        "CREATE TABLE lasting (seq INTEGER PRIMARY KEY, time, decision, actor, capability, rung, outcome)",
    ],
    [f"CREATE {DETAILS}"],
]
BODIES = """
    opening.body, (SELECT packed FROM details WHERE seq = opening.seq),
    closing.body, (SELECT packed FROM details WHERE seq = closing.seq)"""
RECEIPTS = f"""
    SELECT opening.seq, opening.receipt, {BODIES} FROM entries AS opening
    LEFT JOIN entries AS closing ON closing.receipt = opening.receipt AND closing.phase = 'close'
    WHERE opening.phase = 'open'"""
