"""Captions from a pretrained vision-language model, for subjects that COCO has no words for."""
