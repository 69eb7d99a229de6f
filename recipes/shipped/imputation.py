"""Drawing the measurements that a galaxy lacks, given its type and those that it has.

Each source chose its galaxies differently, so which columns a row has predicts its type. Once
the gaps are filled and new ones are cut at random, it no longer does.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .samples import MEASURED, all_features

VARIABLES = ["T", *(name for name in MEASURED if name not in ("redshift", "colour_scatter"))]
#: Between each two of these types, the measurements and T are taken to be jointly Gaussian.
EDGES = (-3.5, 0.5, 3.5, 6.5)
#: Steps of expectation maximisation: for all types together, then for each range from there.
#: Stopping early keeps a range with few examples of a measurement near the common solution.
STEPS = (80, 40)
#: Rarer sets of columns cost time, and teach little.
FEWEST_ROWS = 3

Gaussian = tuple[np.ndarray, np.ndarray]


class Imputer:
    """Learns from rows that are all at one redshift, and have a ``T``."""

    def __init__(self, rows: pd.DataFrame) -> None:
        values = rows[VARIABLES].to_numpy()
        self.low, self.high = np.nanpercentile(values, [0.2, 99.8], axis=0)
        values = values.clip(self.low, self.high)
        start = _first_guess(values, all_features(rows)["cat_r"])
        common = _maximise(values, start, STEPS[0])
        ranges = np.digitize(rows["T"], EDGES)
        self.gaussians = [
            _maximise(values[ranges == at], _given_types(common, values[ranges == at, 0]), STEPS[1])
            for at in range(len(EDGES) + 1)
        ]

    def fill(self, rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        values, ranges = rows[VARIABLES].to_numpy(copy=True), np.digitize(rows["T"], EDGES)
        for at, (mean, covariance) in enumerate(self.gaussians):
            chosen = np.flatnonzero(ranges == at)
            known = values[chosen].clip(self.low, self.high)
            drawn = rng.multivariate_normal(mean, covariance, len(chosen), method="cholesky")
            # A free draw, moved by regression until it meets what is known, is a conditional one.
            for has, group in _patterns(known):
                slopes = np.linalg.solve(covariance[np.ix_(has, has)], covariance[has])
                drawn[group] += (known[group] - drawn[group])[:, has] @ slopes
            values[chosen] = np.where(np.isnan(known), drawn, values[chosen])
        filled = pd.DataFrame(values, rows.index, VARIABLES)
        bounded = [name for name in VARIABLES if name.startswith("cat_") and name != "cat_log_r50"]
        low, high = (pd.Series(ends, VARIABLES)[bounded] for ends in (self.low, self.high))
        filled[bounded] = filled[bounded].to_numpy().clip(low, high)
        return filled.assign(redshift=rows.redshift, colour_scatter=rows.colour_scatter)


def _patterns(values: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give each set of known variables, with the rows that have just those."""
    known = np.isfinite(values)
    codes = known @ (1 << np.arange(values.shape[1]))
    order = np.argsort(codes, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        yield known[group[0]], group


def _first_guess(values: np.ndarray, brightness: np.ndarray) -> Gaussian:
    """Let the variables be related only through the type and the brightness."""
    causes = np.column_stack([values[:, 0], brightness])
    usable = np.isfinite(causes).all(axis=1)
    values, causes = values[usable], causes[usable] - causes[usable].mean(axis=0)
    design, fits = np.column_stack([np.ones(len(causes)), causes]), []
    for column in values.T:
        has = np.isfinite(column)
        best = np.linalg.lstsq(design[has], column[has])[0]
        fits.append([*best, np.var(column[has] - design[has] @ best) + 1e-2 * np.var(column[has])])
    mean, *slopes, residual = np.transpose(fits)
    return mean, np.transpose(slopes) @ np.cov(causes.T) @ slopes + np.diag(residual)


def _given_types(gaussian: Gaussian, types: np.ndarray) -> Gaussian:
    """Keep every regression on T, but give T the mean and spread of these types."""
    mean, covariance = gaussian
    slopes = covariance[0] / covariance[0, 0]
    change = (types.var() - covariance[0, 0]) * np.outer(slopes, slopes)
    return mean + slopes * (types.mean() - mean[0]), covariance + change


def _maximise(values: np.ndarray, start: Gaussian, steps: int) -> Gaussian:
    """Fit a Gaussian to rows with gaps, by expectation maximisation on each pattern's sums."""
    groups = [
        (has, np.nan_to_num(values[group] - start[0]))
        for has, group in _patterns(values)
        if len(group) >= FEWEST_ROWS
    ]
    both = np.array([np.outer(has, has) for has, _ in groups])
    counts = np.array([len(part) for _, part in groups])[:, None, None]
    sums = np.array([part.sum(axis=0) for _, part in groups])[:, :, None]
    squares = np.array([part.T @ part for _, part in groups])
    mean, covariance = np.zeros((len(start[0]), 1)), start[1]
    for _ in range(steps):
        precision = np.linalg.inv(np.where(both, covariance, np.eye(len(mean)))) * both
        offsets = sums - counts * mean
        scatter = squares - sums * mean.T - mean * offsets.transpose(0, 2, 1)
        shift = covariance @ (precision @ offsets).sum(axis=0) / counts.sum()
        change = (precision @ scatter @ precision - counts * precision).sum(axis=0) / counts.sum()
        covariance = covariance + covariance @ change @ covariance - shift * shift.T
        mean, covariance = mean + shift, (covariance + covariance.T) / 2
    return start[0] + mean[:, 0], covariance
