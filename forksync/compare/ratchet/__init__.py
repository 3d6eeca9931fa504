"""The ratchet: what a change does to the code that upstream's users compile, from the projection alone."""
