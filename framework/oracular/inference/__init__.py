"""Confidence intervals, tests and sample sizes, built on models and games."""
