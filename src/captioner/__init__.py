"""Saliency maps, captions and concepts for images, with the training and evaluation of the models that make them."""
