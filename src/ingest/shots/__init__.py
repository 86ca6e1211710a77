"""Detect shot boundaries: cuts and gradual transitions."""
