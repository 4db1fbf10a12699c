"""Fused training: many minibatches of forward, backward and optimiser in one compiled call."""
