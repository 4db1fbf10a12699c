"""Explicit SIMD for Numba, which the CPU kernels and the signal features share."""
