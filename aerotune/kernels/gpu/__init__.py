"""Triton kernels: hundreds of fits in one launch. They need only torch, Triton and NumPy."""
