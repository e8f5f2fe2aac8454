"""The Second Brain: the operator's notes.

A turn enters at `plugins/notes.py`, its worker at `readers`, and both ask `lookup`. Only `ingest` writes to the vault.
"""
