"""Measure the camera's movement on the small frames of shot detection, and name it for each shot."""
