"""The only code that touches libclang. It runs in worker processes."""
