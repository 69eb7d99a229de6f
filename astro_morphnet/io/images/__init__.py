"""Images of galaxies, from files or arrays, as stamps of one form."""

from .loading import Request, StampLoader
from .recognition import (
    COMPANION_COLUMN,
    IMAGE_COLUMN,
    IMAGE_NAME,
    companions_among,
    is_image_file,
)
from .stamp import MAX_PIXELS, BadImage, Stamp

__all__ = [
    "COMPANION_COLUMN",
    "IMAGE_COLUMN",
    "IMAGE_NAME",
    "MAX_PIXELS",
    "BadImage",
    "Request",
    "Stamp",
    "StampLoader",
    "companions_among",
    "is_image_file",
]
