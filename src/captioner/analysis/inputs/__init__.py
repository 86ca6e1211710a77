"""Loads captions, objects and fixations from files, or predicts those that a data set lacks."""
