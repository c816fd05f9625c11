"""The HTML report: one self-contained file. `templates/` lays it out and `assets/` draws charts."""
