"""The stages that annotate a video, and the subprocess that runs them."""
