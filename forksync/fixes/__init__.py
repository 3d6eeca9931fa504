"""Writes the patch that gives upstream's users base's text again, and leaves the backend what it has."""
