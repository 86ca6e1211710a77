"""Captions, objects and fixations, from files or from models that stand in for them."""
