"""What one warp's load or store costs."""
