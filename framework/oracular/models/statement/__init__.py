"""What the user states. Nothing here solves a model, or knows how its data are distributed."""
