"""The ways to train one model: a Lightning Trainer, or a scikit-learn estimator."""
