"""A normal mean in a ball with unequal noise. Once the data are whitened, it is an ellipsoid."""
