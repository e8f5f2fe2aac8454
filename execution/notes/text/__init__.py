"""Turns the text of a note or a query into names, words and passages. Nothing here opens a file."""
