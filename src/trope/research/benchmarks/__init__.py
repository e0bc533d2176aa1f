"""Scoring detectors, and rerunning the experiments of the MultiMM paper."""
