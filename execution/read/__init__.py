"""The read capabilities. A module's `READERS` are found by `catalog`, so nothing else lists them."""
