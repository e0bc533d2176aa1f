"""What the server keeps for one browser tab, so that a reload or a pause loses no work."""
