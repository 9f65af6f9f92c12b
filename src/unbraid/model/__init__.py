"""What a fit is. Nothing here fits anything, so a saved fit predicts with this package alone."""
