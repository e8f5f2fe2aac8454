"""Opens and walks files as policy allows. Standard library only, since the workers use it."""
