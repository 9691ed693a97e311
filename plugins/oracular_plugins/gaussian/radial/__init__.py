"""A normal mean in a ball with equal noise, where symmetry leaves only lengths."""
