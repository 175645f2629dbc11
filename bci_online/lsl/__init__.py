"""Everything that talks LSL: inlets, outlets, the simulated participant and the player."""
