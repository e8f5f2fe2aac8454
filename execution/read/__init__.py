"""The read capabilities, a module for each. A module's `READERS` are found by `catalog`, so nothing else lists them."""
