"""The residual deep autoencoder for health indicators, and its baselines."""
