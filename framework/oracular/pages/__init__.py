"""Turns words, tables and panels into a page or a figure. It knows no kind of result."""
