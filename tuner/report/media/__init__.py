"""Videos and pictures of a policy's episodes."""
