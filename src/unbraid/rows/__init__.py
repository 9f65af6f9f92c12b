"""What a fit makes of each row, as columns beside the row's own."""
