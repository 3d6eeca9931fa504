"""Builds and runs programs for any target: toolchains, the build cache, processes, bundles and shards."""
