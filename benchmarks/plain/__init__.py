"""Preparation in vectorised NumPy and SciPy alone: the peers of the compiled code, and what it is tested against."""
