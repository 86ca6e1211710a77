"""Neighbouring shots become scenes, each with a title and a poster."""
