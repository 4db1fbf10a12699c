"""The range grammar, and the presets of each method."""
