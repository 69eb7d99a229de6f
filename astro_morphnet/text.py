"""Showing text that came from a user's file or from an archive."""


def printable(text: str) -> str:
    """Put a space for each control character, since those could drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
