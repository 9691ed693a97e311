"""Training data: reading it, checking it, and encoding a table as a matrix."""
