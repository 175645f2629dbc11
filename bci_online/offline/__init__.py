"""Training, and validation on MOABB."""
