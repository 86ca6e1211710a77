"""Group neighbouring shots into scenes, each with a title and a poster."""
