"""Builds a SYCL program down to the machine code of Intel's GPUs, and compares two such builds."""
