"""Written by `python -m benchmarks.read_ahead --write`. `candidates.py` says what each feature is."""

WEIGHTS = {
    "another_is_named": -1.9,
    "changed": 2.96,
    "described": 3.77,
    "described_in_a_long_request": -0.4,
    "file": -1.58,
    "in_folder": 3.4,
    "in_the_prompt": -3.13,
    "named": 4.92,
    "shared_words": -0.6,
    "test": -1.16,
    "tree": -3.32,
    "tree_at_the_start": 2.64,
    "tree_has_new_files": 1.69,
    "tree_workspace": 0.89,
}
