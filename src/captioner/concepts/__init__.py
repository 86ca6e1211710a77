"""Predicts an image's labels, how prominent each is, and a vector for search."""
