"""A data set and its split, as the platform sees them: one kind for classifiers, and one for health indicators."""
