"""The notes index: its format, how it is asked, and the confined process that writes it."""
