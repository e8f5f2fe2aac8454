"""From the text of a note or a query to its names, words and passages. Nothing here opens a file."""
