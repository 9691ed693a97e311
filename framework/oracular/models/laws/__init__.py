"""The distribution of the data, from SciPy or torch, at many parameter values at once."""
