"""The Second Brain: the operator's notes.

A turn enters at `plugin`, its worker at `readers`, and both ask `lookup`. Only `ingest` writes to the vault.
"""
