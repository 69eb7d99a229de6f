"""The "morphometry" extractor."""

import functools
from typing import Any

import numpy as np

from ...checks import require
from ...flags import Flag
from ...io.images import Stamp
from ...plugin import Columns, Features
from ..image.source import OPTIONS, ImageSource, StampExtractor
from .columns import DETAILS, FEATURES, RADII, UNITS


class MorphometryExtractor(StampExtractor):
    features = FEATURES
    units = UNITS
    options = (*OPTIONS, "detailed")

    def extract(self, columns: Columns, *, detailed: bool = False, **options: Any) -> Features:
        require("detailed", detailed, detailed in (True, False), "True or False")
        source = ImageSource(columns, **options)
        results, flags, notes = source.measure(functools.partial(_measure, detailed=detailed))
        names = [name for name in FEATURES if detailed or name not in DETAILS]
        values = {name: np.full(len(columns), np.nan) for name in names}
        for row, result in enumerate(results):
            if result is not None:
                flags[row] = result[1]
                for name, value in result[0].items():
                    values[name][row] = value
        return Features(values, flags, dict.fromkeys(names, source.sources), notes)


def _measure(stamp: Stamp, detailed: bool) -> tuple[dict[str, float], Flag]:
    from .trust import assess  # here, so that listing the extractors does not load SciPy

    _, values, flags = assess(stamp, detailed)
    if stamp.scale:
        values |= {f"{name}_arcsec": values[name] * stamp.scale for name in RADII if name in values}
    return values, flags


MORPHOMETRY = MorphometryExtractor()
