"""The shipped models."""

from pathlib import Path

from ..features.image.columns import image_columns
from ..plugin import NamedModel, hookimpl

FOLDER = Path(__file__).parent


@hookimpl
def morphnet_models() -> dict[str, NamedModel]:
    return {
        "catalogue": NamedModel(FOLDER / "catalogue.npz", priority=20),
        "image": NamedModel(FOLDER / "image.npz", priority=30, suits=image_columns),
        "spectrum": NamedModel(FOLDER / "spectrum.npz", priority=10),
        "structure": NamedModel(FOLDER / "structure.npz", priority=None),
    }
