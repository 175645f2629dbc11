"""Fitting a model to one person, and keeping it fitted."""
