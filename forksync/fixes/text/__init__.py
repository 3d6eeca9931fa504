"""Edits to one header's text: where it differs from base's, how guards are written, and the patch."""
