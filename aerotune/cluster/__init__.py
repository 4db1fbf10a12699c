"""Starting and joining Ray, and the pool of warm workers."""
