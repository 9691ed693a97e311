"""A user's own game, stated as a distribution, a parameter set, a target and a loss."""
