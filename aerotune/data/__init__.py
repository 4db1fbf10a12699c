"""Readers, splits and simulators."""
