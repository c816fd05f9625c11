"""Our preprocessing wrappers, and support for Gymnasium's reward and normalisation wrappers."""
