"""The default captioner: a trained bridge from SigLIP 2 to a pretrained language model, guided by saliency."""
