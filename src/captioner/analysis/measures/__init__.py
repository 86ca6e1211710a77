"""The statistics of sections 4 and 5."""
