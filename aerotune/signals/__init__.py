"""Signal processing on plain arrays. The last axis is time unless a function says otherwise."""
