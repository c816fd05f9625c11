"""One function for each command. Nothing here prints, exits or handles signals."""
