"""The experiments of MultiMM (Yang et al. 2025), on its release or on any labelled table."""
