"""Data sets in the formats that people have them in, and the cache of their features."""
