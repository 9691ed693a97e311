"""Bounds on the minimax risk and on the worst case of any estimator, by sums or simulation."""
