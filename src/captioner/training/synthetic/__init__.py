"""Synthetic training pictures: `python -m captioner.training.synthetic`."""
