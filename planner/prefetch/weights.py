"""Written by `python -m benchmarks.read_ahead --write`. `candidates.py` says what each feature is."""

WEIGHTS = {
    "another_is_named": -1.9,
    "changed": 2.97,
    "described": 3.67,
    "described_in_a_long_request": -0.31,
    "file": -1.6,
    "in_folder": 3.42,
    "in_the_prompt": -3.19,
    "named": 4.97,
    "shared_words": -0.55,
    "test": -1.21,
    "tree": -3.32,
    "tree_at_the_start": 2.64,
    "tree_has_new_files": 1.69,
    "tree_workspace": 0.89,
}
