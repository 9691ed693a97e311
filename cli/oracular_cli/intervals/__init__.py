"""What the commands do for confidence intervals."""
