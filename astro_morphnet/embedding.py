"""The extractor ``embedding``: the shipped image network's view of a galaxy, in a few numbers."""

import functools
import warnings
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Column

from .arrays import Array
from .backends.convnext import ConvNeXt
from .errors import ColumnError, MorphnetWarning, NoInputsError
from .features.image.source import StampExtractor
from .flags import Flag
from .model import Model, as_model
from .plugin import Columns, Features
from .pretrained import FOLDER

NAME = "embedding"
#: The ``centre`` of the network's last channels, the ``axes`` in them along which galaxies differ
#: most beside two pictures of one galaxy, and the checksum of the ``network`` that they suit.
PROJECTION = FOLDER / "embedding.npz"
CHANNELS = 320


def channels(model: Model, cutouts: Features) -> Array:
    """Give the last stage's mean channels; NaN where there is no picture."""
    assert isinstance(model.backend, ConvNeXt)
    x = model.scaler.apply(cutouts)
    found, seen = np.full((len(x), CHANNELS), np.nan, np.float32), ~np.isnan(x[:, 0])
    if seen.any():
        found[seen] = model.backend.assess(x[seen])[2][:, -CHANNELS:]
    return found


def checksum(model: Model) -> int:
    """Give a number that changes with the weights below the output layer, and with their input."""
    assert isinstance(model.backend, ConvNeXt)
    weights = (each for name, each in model.backend.weights.items() if "head" not in name)
    return zlib.crc32(b"".join(map(np.ndarray.tobytes, weights)), model.inputs.versions["cutout"])


@functools.cache
def _projection() -> dict[str, Array]:
    with np.load(PROJECTION) as stored:
        return dict(stored)


class EmbeddingExtractor(StampExtractor):
    """Measures a table's images or, if it has none, takes the column that it gave before."""

    chunk_rows = 64

    @property
    def version(self) -> int:  # type: ignore[override]
        """A checksum, so that another network or projection cannot pass for this one."""
        return zlib.crc32(b"".join(map(np.ndarray.tobytes, _projection().values())))

    @property
    def features(self) -> Mapping[str, str]:  # type: ignore[override]
        return {NAME: f"What the galaxy looks like, as a unit vector (version {self.version})"}

    def extract(self, columns: Columns, **options: Any) -> Features:
        if self._is_stored(columns, options):
            vectors = columns.numbers(NAME)
            flags = np.isnan(vectors[:, 0]) * np.int32(Flag.TOO_FEW_INPUTS)
            return Features({NAME: vectors}, flags, {NAME: (NAME,)})
        model, projection = as_model("image"), _projection()
        cutouts = model.inputs.loaded["cutout"].extract(columns, **options)
        vectors = (channels(model, cutouts) - projection["centre"]) @ projection["axes"]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        sources = {NAME: cutouts.sources["cutout_pixels"]}
        return Features({NAME: vectors}, cutouts.flags, sources, cutouts.notes)

    def required_columns(self, columns: Columns, **options: Any) -> list[str]:
        is_stored = self._is_stored(columns, options)
        return [NAME] if is_stored else super().required_columns(columns, **options)

    def check(self, columns: Columns, **options: Any) -> None:
        if self._is_stored(columns, options):
            return
        super().check(columns, **options)
        if NAME in columns.table.columns and not self._gave(columns.table[NAME]):
            message = f"The images are measured afresh, since {_FOREIGN} To use it, rename it."
            warnings.warn(message, MorphnetWarning, stacklevel=2)

    def require_own(self, column: Column) -> None:
        """Refuse a column of embeddings that may not be comparable with today's."""
        if not self._gave(column):
            raise ColumnError(
                f"{_FOREIGN.capitalize()} Extract it again from the images, and keep it in FITS, "
                "ECSV or Parquet. To train on vectors of your own, rename their column."
            )

    def _gave(self, column: Column) -> bool:
        return column.info.description == self.features[NAME]

    def _is_stored(self, columns: Columns, options: dict[str, Any]) -> bool:
        try:
            super().required_columns(columns, **options)
        except NoInputsError:
            if NAME not in columns.table.columns:
                raise
            self.require_own(columns.table[NAME])
            return True
        return False


_FOREIGN = f"the column {NAME!r} is not marked as this network's."
EMBEDDING = EmbeddingExtractor()
