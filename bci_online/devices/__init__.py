"""Amplifiers in, decisions out."""
