"""A user's own learner or trainer, named as `module:attribute`."""
