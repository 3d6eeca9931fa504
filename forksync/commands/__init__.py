"""Each command as one typed function. `forksync` exports them."""
