"""Numba kernels: one fit at a time, with vector lanes across its minibatch or its units."""
