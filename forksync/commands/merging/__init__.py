"""The commands that bring in upstream's changes: `report`, `sync` and `pick`."""
