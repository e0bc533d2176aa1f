"""From a metaphor to its tenor, vehicle, grounding and scene."""
