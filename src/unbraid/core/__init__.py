"""The estimators: numpy and scipy only."""
