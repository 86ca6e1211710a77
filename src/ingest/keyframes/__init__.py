"""Choose and save the frames that represent each shot."""
