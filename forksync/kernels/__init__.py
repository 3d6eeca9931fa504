"""Builds and runs kernels: toolchains, the build cache, bundles, runs and their results."""
