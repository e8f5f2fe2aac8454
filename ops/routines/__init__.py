"""Routines as an operator meets them: shown, accepted, removed and checked on."""
