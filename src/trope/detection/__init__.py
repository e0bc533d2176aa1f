"""Whether an advertisement is a metaphor, and its sentiment."""
