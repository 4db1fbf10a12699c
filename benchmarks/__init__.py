"""Measurements for docs/performance.md and the method pages."""
