"""Groups in several columns: fit Gaussian atoms, then link those that no valley parts."""
