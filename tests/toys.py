"""Small plugins with array features, and a table for them."""

from typing import ClassVar

import numpy as np
import pytest
from astropy.table import Table
from simulate import simulate

from astro_morphnet import Flag, NoInputsError
from astro_morphnet.plugin import Features, Output, registry

BINS = 60


def observed(rows=300, seed=0):
    """A catalogue, with a curve whose slope tells the type better than the colours do."""
    table, rng = Table(simulate(rows, seed=seed)), np.random.default_rng(seed)
    slope = np.asarray(table["T_simulated"], float)[:, None]
    table["clean"] = (50 + slope * np.linspace(-1, 1, BINS)).astype(np.float32)
    table["trace"] = table["clean"] + rng.normal(0, 1, (rows, BINS)).astype(np.float32)
    return table


class Curve:
    features: ClassVar = {"curve_flux": "Flux along the curve", "curve_tilt": "End minus start"}
    units: ClassVar = {"curve_flux": "Jy", "curve_tilt": "Jy"}
    automatic, options, chunk_rows = False, (), 64
    reported: ClassVar = {"curve_tilt": "The slope of the curve"}

    def __init__(self):
        self.longest = 0

    def extract(self, columns):
        if (name := columns.find("trace")) is None:
            raise NoInputsError("The table has no trace.")
        self.longest = max(self.longest, len(columns))
        flux = columns.numbers(name)
        blank, flat = np.isnan(flux).all(axis=1), (flux == 0).all(axis=1)
        values = {"curve_flux": flux, "curve_tilt": flux[:, -1] - flux[:, 0]}
        flags = blank * Flag.UNREADABLE | flat * Flag.BLANK | (flux[:, 0] < 0) * Flag.NOT_A_GALAXY
        notes = ["A trace is blank."] * int(blank.any())
        sources = dict.fromkeys(values, (name,))
        variances = {"curve_flux": np.ones_like(flux)}
        return Features(values, flags.astype(np.int32), sources, notes, variances)


class Axis:
    """The first principal component, and a line from it to any labels."""

    unsupervised = True
    descriptions: ClassVar = {"pc": "Components", "side": "Sign", "distance": "Residual"}
    fits: ClassVar = []

    def fit(self, x, y, *, weights, seed, progress, shapes, variance):
        self.fits.append({"x": x, "y": y, "shapes": shapes, "variance": variance})
        self.axes, self.line = np.linalg.svd(np.nan_to_num(x), full_matrices=False)[2][:2], None
        self.summary = {"components": 2}
        if y is not None:
            known = np.isfinite(y)
            self.line = np.polyfit(np.nan_to_num(x[known]) @ self.axes[0], y[known], 1)

    def predict(self, x, *, variance):
        return np.polyval(self.line, np.nan_to_num(x) @ self.axes[0])

    def run(self, x, *, variance):
        pc = np.nan_to_num(x) @ self.axes.T
        distance = np.linalg.norm(np.nan_to_num(x - pc @ self.axes), axis=1)
        return Output(
            None if self.line is None else self.predict(x, variance=variance),
            {"pc": pc, "side": (pc[:, 0] > 0).astype(np.int16), "distance": distance},
            np.where(pc[:, 0] > 0, Flag.UNSUPPORTED_CELL, 0).astype(np.int32),
            pc @ self.axes,
        )

    def get_state(self):
        return {"axes": self.axes, "line": self.line}

    @classmethod
    def from_state(cls, state):
        self = cls()
        vars(self).update(state)
        return self


@pytest.fixture
def toys(monkeypatch):
    """Register the extractor "curve" and the back end "axis"; give the extractor."""
    curve = Curve()
    for kind, name, plugin in ("extractor", "curve", curve), ("backend", "axis", Axis):
        entry = registry.Entry(kind, name, "toys", plugin)
        monkeypatch.setitem(registry.entries(), (kind, name), entry)
    monkeypatch.setattr(Axis, "fits", [])
    return curve
