"""Notes by meaning: the embedding model, the notes' vectors, and the confined processes that use them.

Only `client`, `files` and `preparing` run inside Hermes. The rest need the `semantic` extra, and run apart.
"""
