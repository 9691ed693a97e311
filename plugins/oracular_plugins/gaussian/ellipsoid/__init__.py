"""Games in which a normal mean lies in a ball: with unequal noise, an ellipsoid once whitened."""
