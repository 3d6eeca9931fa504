"""Users who come in through CMake or Python."""
