"""A resumable map over rows, on one machine or a Ray cluster."""
