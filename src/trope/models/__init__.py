"""Loading and running pretrained models, whatever they are used for."""
