"""Golden cases, run through the code of a live turn and compared with a baseline."""
