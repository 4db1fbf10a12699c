"""What every health-indicator method shares: its data, its band, its scores and its saved model."""
