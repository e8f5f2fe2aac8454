"""The SQL conditions on the queue's rows. They stand apart so that `status` can ask without loading the records."""

EXPIRES = "json_extract(body, '$.expires')"
UNEXPIRED = f"{EXPIRES} > ?"
UNDECIDED = "state IN ('waiting', 'running')"
"""An action that its order must still wait for."""
