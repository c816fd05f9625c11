"""Decodes a text file that a user wrote, in whichever encoding their editor chose."""

from charset_normalizer import from_bytes

ENCODINGS = ["utf_8", "utf_16", "utf_16_be", "utf_16_le", "cp1252"]


def decode_text(content: bytes) -> str:
    """Empty if none of `ENCODINGS` fits."""
    return str(from_bytes(content, cp_isolation=ENCODINGS, threshold=1).best() or "")
