"""Adapting to a bias of unknown size (Armstrong, Kline and Sun, "Adapting to Misspecification").

The difference of two estimates, in its own standard errors, is t ~ N(b, 1), where b is the bias.
Combining them comes down to estimating b from t.
"""
