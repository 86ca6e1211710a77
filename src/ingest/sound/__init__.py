"""What a video sounds like and what is said in it, on the clock of its picture."""
