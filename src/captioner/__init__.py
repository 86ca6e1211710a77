"""Images become saliency maps and captions; and the training and scoring of the models that do it."""
