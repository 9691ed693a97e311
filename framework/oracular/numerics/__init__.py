"""Numerical methods that know nothing of games or statistics."""
