"""Finding the sources in a frame, and telling its stars from the rest."""
