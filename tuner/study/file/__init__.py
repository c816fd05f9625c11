"""A study file as text and plain data: finding, parsing, overriding and writing one."""
