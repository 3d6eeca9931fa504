"""Compares matched declarations, one module for each kind."""
