"""From raw recordings to the examples that a network trains on."""
