"""Chat models, local or served, that generate structured output."""
