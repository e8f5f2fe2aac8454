"""Saves files before the agent changes them, and puts them back.

Hermes's own checkpoints cannot serve: they leave out ignored files, logs, build folders, large files and `.git`, are
pruned without notice, and do not tell the agent's changes from a person's.
"""
