"""The layer's own files: where they are, and how they are read, written and locked."""
