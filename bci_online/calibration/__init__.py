"""A target slice in, a frozen model out."""
