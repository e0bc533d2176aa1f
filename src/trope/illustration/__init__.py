"""Image generation from a reading: prompts, attribute binding, sampling and scoring."""
