"""Which differences from base a finding is made of, and which must be fixed together."""
