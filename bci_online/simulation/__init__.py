"""The simulated participant and amplifier, and the player of recordings."""
