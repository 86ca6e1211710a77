"""The built-in stages, one to a file."""
