"""Notes by meaning: the embedding model, the notes' vectors, and the confined processes that use them.

Only `download`, `convert`, `encoder`, `calibration`, `embedding` and `worker` import the `semantic` extra, and each
runs in a process of its own. Hermes's process knows them by name.
"""
