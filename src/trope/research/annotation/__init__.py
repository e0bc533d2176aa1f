"""Collecting human judgements: labels for advertisements, and ballots on generated images."""
