"""A user's own learner or whole trainer, named as `module:attribute`."""
