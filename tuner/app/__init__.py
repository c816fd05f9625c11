"""One module for each command, with one function that takes plain arguments and returns a result.

Nothing here prints, exits or handles signals: progress goes to callbacks, and errors are raised.
Code in a study's folder runs only if the folder is trusted (see `tuner.results.trust.consent`).
"""
