"""Choosing the frames that stand for each shot."""
