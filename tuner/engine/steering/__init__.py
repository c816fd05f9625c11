"""Takes a user's requests to stop a trial, to enqueue one, and to edit the study."""
