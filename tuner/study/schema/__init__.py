"""The keys of a study file: their types, descriptions and JSON Schema."""
