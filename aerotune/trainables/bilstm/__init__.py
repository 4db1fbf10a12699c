"""The BiLSTM ensemble with adaptive hybrid sampling, and its baselines."""
