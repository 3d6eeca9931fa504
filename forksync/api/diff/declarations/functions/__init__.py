"""Functions: matching overloads, and comparing signatures and bodies."""
