"""The snapshot model, and its two-way and three-way diff. Pure."""
