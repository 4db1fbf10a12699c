"""Sweeps: their file, search, record and tracking, and the registry."""
