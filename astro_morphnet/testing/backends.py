"""The contract of a back end."""

import math
import pickle
import random
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..model.scaling import Scaled
from ..model.storage import load_state, save_state
from ..plugin import Backend, Group
from .rules import expect, loaded, same, succeeding

ROWS = 240
_ROUNDING = 1e-3


def check_backend(
    backend: str | type, *, shapes: Sequence[tuple[int, ...]] = ((),) * 6, **options: Any
) -> None:
    """Fit a back end to made-up rows, for each kind of output that it offers.

    Parameters
    ----------
    backend : str or type
        Its name, or its class.
    shapes : sequence of tuple, optional
        The shapes of the features to make up; ``()`` is a scalar.
    **options
        For its ``fit``. They must let it learn a plain trend from 240 rows.

    Raises
    ------
    AssertionError
        With the first rule that it breaks.

    Examples
    --------
    >>> check_backend("linear")
    >>> check_backend("som", shape=(4, 4), epochs=5)
    """
    backend_class = loaded("backend", backend)
    rng = np.random.default_rng(0)
    trend = rng.normal(size=ROWS)
    x = trend[:, None] + rng.normal(0, 0.5, (ROWS, sum(map(math.prod, shapes))))
    x[rng.random(x.shape) < 0.03] = np.nan
    x = x.astype(np.float32)
    ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    groups = {f"x{i}": Group("", slice(*ends[i : i + 2]), shape) for i, shape in enumerate(shapes)}
    supplied = {"groups": groups, "shapes": list(shapes), "extra_labels": {}, "start": None}
    wanted, known = set(backend_class.keywords), (*supplied, "variance")
    expect(wanted <= set(known), f"keywords names only some of {known}")
    scaled = Scaled(x, {"variance": np.full_like(x, 0.25)} if "variance" in wanted else {})
    keywords = {name: value for name, value in supplied.items() if name in wanted} | options

    offered = backend_class.outputs(options)
    is_known = offered and set(offered) <= {"value", "classes"}
    expect(is_known, 'outputs() gives "value", "classes" or both')
    # Real samples often lack a stage, so the last class has no rows.
    classes = np.eye(4, dtype=np.float32)[np.digitize(trend, [-0.5, 0.5])]
    labels: list[Array | None] = [3 * trend if output == "value" else classes for output in offered]
    if backend_class.unsupervised:
        labels = [_partly_blank(y) for y in labels] + [None]
    for y in labels:
        fitted = _fit(backend_class, scaled, y, keywords)
        results = _check_results(fitted, scaled, y)
        _check_state(fitted, scaled, y, results)
        if y is labels[0]:
            again = _results(_fit(backend_class, scaled, y, keywords), scaled, y)
            expect(_agree(results, again), "the same seed gives the same model")


def _partly_blank(y: Any) -> Array:
    y = y.copy()
    y[::10] = np.nan
    return y


def _fit(
    backend_class: type[Backend], scaled: Scaled, y: Array | None, keywords: dict[str, Any]
) -> Backend:
    x, weights = scaled.x.copy(), np.ones(ROWS)
    labels: Any = None if y is None else y.copy()
    before = _global_random_state()
    with succeeding("it is built without arguments, and fits rows in which NaN means missing"):
        backend = backend_class()
        keywords = keywords | scaled.keywords
        backend.fit(x, labels, weights=weights, seed=1, progress=lambda *_: None, **keywords)
    expect(_global_random_state() == before, "fit leaves the global random state alone")
    is_intact = same(x, scaled.x) and (y is None or same(labels, y)) and (weights == 1).all()
    expect(is_intact, "fit leaves its arguments as they were")
    held_out = backend.held_out
    expect(y is None or held_out is None or held_out.shape == y.shape, "held_out is shaped like y")
    return backend


def _global_random_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002


def _results(backend: Backend, scaled: Scaled, y: Array | None) -> dict[str, Array]:
    """Give every array that classifying would take from the back end."""
    given = Scaled(scaled.x.copy(), scaled.keywords)
    with succeeding("it takes any number of rows, with any of their values missing"):
        output = backend.run(given.x, **given.keywords)
        if y is not None:
            agrees = same(output.prediction, backend.predict(given.x, **given.keywords), _ROUNDING)
            expect(agrees, "predict gives the same each time, and the same as run")
    expect(same(given.x, scaled.x), "predicting leaves x as it was")
    undescribed = output.columns.keys() - backend.descriptions.keys()
    expect(not undescribed, f"descriptions covers the columns {sorted(undescribed)}")
    parts = {"Output.flags": output.flags, "Output.reconstruction": output.reconstruction}
    parts |= {"Output.type_variance": output.type_variance}
    parts |= {"the prediction": output.prediction, **output.columns}
    return {name: np.asarray(part) for name, part in parts.items() if part is not None}


def _check_results(backend: Backend, scaled: Scaled, y: Array | None) -> dict[str, Array]:
    results = _results(backend, scaled, y)
    expect(results, "without labels, run gives some columns")
    for name, values in results.items():
        expect(values.shape[:1] == (ROWS,), f"{name} has a row for each row of x")
    shape = results.get("Output.reconstruction", scaled.x).shape
    expect(shape == scaled.x.shape, "a reconstruction is shaped like x")
    is_variance = np.all(results.get("Output.type_variance", 0) >= 0)
    expect(is_variance, "type_variance is not negative or NaN")
    if y is not None:
        _check_prediction(results["the prediction"], y)
    for rows in np.s_[:1], np.s_[:100:-1]:
        alone = _results(backend, scaled[rows], y)
        among_all = {name: values[rows] for name, values in results.items()}
        expect(_agree(alone, among_all), "a row's result depends on that row alone")
    _results(backend, Scaled(np.full_like(scaled.x, np.nan), scaled.keywords)[:2], y)
    return results


def _check_prediction(prediction: Array, y: Array) -> None:
    expect(prediction.shape == y.shape, "the prediction is shaped like y")
    expect(np.isfinite(prediction).all(), "the prediction is finite, even with a value missing")
    if y.ndim == 2:
        is_normal = (prediction >= 0).all() and np.allclose(prediction.sum(axis=1), 1, atol=1e-3)
        expect(is_normal, "probabilities are not negative, and sum to 1")
        prediction, y = (each @ np.arange(y.shape[1]) for each in (prediction, y))
    known = np.isfinite(y)
    has_learnt = np.ptp(prediction) > 0 and np.corrcoef(prediction[known], y[known])[0, 1] > 0.5
    expect(has_learnt, "it learns a plain trend")


def _check_state(
    backend: Backend, scaled: Scaled, y: Array | None, results: dict[str, Array]
) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        succeeding("the state is arrays and JSON values, from which from_state rebuilds it"),
    ):
        path = Path(folder, "state.npz")
        # Members of these names but of another type, such as Keras's, are not put on the card.
        history = list(backend.history) if isinstance(backend.history, Sequence) else []
        summary = dict(backend.summary) if isinstance(backend.summary, Mapping) else {}
        save_state(
            {"backend": backend.get_state(), "card": [history, summary]}, path, overwrite=False
        )
        rebuilt = type(backend).from_state(load_state(path)["backend"])
    expect(_agree(_results(rebuilt, scaled, y), results), "saving and loading keeps the results")


def _agree(first: dict[str, Array], second: dict[str, Array]) -> bool:
    is_alike = first.keys() == second.keys()
    return is_alike and all(same(first[name], second[name], _ROUNDING) for name in first)
