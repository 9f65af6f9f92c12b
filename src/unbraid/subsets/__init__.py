"""One fit for each value of a column, `by`."""
