"""Picks the method for a model, and joins the parts from the other layers in a game."""
