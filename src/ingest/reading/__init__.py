"""Opening, decoding and timing a video, and turning its frames into what a player shows."""
