"""Rules that keep their guarantee and are also good at typical values of the parameter."""
