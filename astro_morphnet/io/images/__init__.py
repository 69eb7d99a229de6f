"""Images of galaxies, from files or arrays, as stamps of one form."""

from .grouping import group_files
from .loading import Request, StampLoader
from .recognition import (
    COMPANION_COLUMN,
    DETECT_FLAGS,
    IMAGE_COLUMN,
    IMAGE_NAME,
    companions_among,
    is_image_file,
)
from .stamp import MAX_PIXELS, BadImage, Stamp

__all__ = [
    "COMPANION_COLUMN",
    "DETECT_FLAGS",
    "IMAGE_COLUMN",
    "IMAGE_NAME",
    "MAX_PIXELS",
    "BadImage",
    "Request",
    "Stamp",
    "StampLoader",
    "companions_among",
    "group_files",
    "is_image_file",
]
