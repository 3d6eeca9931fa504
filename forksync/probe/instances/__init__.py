"""Chooses arguments for templates, and spells their instances as a client program would."""
