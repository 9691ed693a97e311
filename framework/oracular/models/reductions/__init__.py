"""Maps from a model to a smaller one with the same minimax risk. See `reduction.Reduction`."""
