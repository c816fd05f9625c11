"""Shows results: as terminal text, JSON (`documents.py`), tables, an HTML page and video."""
