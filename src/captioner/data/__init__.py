"""Reads data sets in their common formats, and caches their features."""
