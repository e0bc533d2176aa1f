"""Text-to-image and image-to-text retrieval of illustrated metaphors: GOME's Table 2."""
