"""ConvNeXt's forward pass (Liu et al. 2022), written once for NumPy and for ``keras.ops``.

The scales and shifts of its norms and blocks are folded into the neighbouring layers, and SiLU
stands for GELU. A few numbers about each picture are added to every stage.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arrays import Array

PICTURE = (96, 96, 3)
PIXELS = math.prod(PICTURE)
#: The blocks in each stage.
DEPTHS = (2, 2, 6, 2)
KERNEL = 7
EPSILON = 1e-6
Weights = dict[str, Array]
# The layers of so many pictures fit the processor's cache.
_BATCH = 8


def forward(weights: Mapping[str, Any], x: Any, ops: Any, layers: Any) -> tuple[Any, list[Any]]:
    """Give the logits (rows, outputs), and each stage's mean channels; the last is the embedding.

    Each row of ``x`` is a flattened `PICTURE` and then the other inputs. ``ops`` is ``numpy`` or
    ``keras.ops``, and ``layers`` has the methods of `NumpyLayers`.
    """

    def dense(name: str, x: Any) -> Any:
        return layers.dense(x, weights[f"{name}.w"], weights[f"{name}.b"])

    def patches(x: Any, size: int) -> Any:
        side, channels = x.shape[1] // size, x.shape[3]
        x = ops.reshape(x, (-1, side, size, side, size * channels))
        return ops.reshape(ops.swapaxes(x, 2, 3), (-1, side, side, size * size * channels))

    missing = ops.isnan(x)
    x = ops.where(missing, np.float32(0), x)
    others = ops.concatenate([x[:, PIXELS:], ops.array(missing[:, PIXELS:], dtype="float32")], 1)
    x, means = ops.reshape(x[:, :PIXELS], (-1, *PICTURE)), []
    for stage, depth in enumerate(DEPTHS):
        if stage:
            x = dense(f"{stage}.patch", patches(layers.norm(x), 2))
        else:
            x = layers.norm(dense("0.patch", patches(x, 4))) * weights["0.gain"]
        x += dense(f"{stage}.others", others)[:, None, None]
        for block in range(depth):
            name = f"{stage}.{block}"
            y = layers.depthwise(x, weights[f"{name}.depthwise.w"])
            y += weights[f"{name}.depthwise.b"]
            x += dense(f"{name}.project", layers.silu(dense(f"{name}.expand", layers.norm(y))))
        means.append(layers.norm(ops.mean(x, axis=(1, 2))))
    return dense("head", means[-1]), means


def run(weights: Weights, x: Array, layers: "NumpyLayers") -> tuple[Array, Array]:
    """Give the logits, and all stages' mean channels side by side, for at least one row."""
    parts = [
        forward(weights, x[start : start + _BATCH].astype(np.float32, copy=False), np, layers)
        for start in range(0, len(x), _BATCH)
    ]
    return np.vstack([part[0] for part in parts]), np.vstack([np.hstack(p[1]) for p in parts])


class NumpyLayers:
    """The layers in NumPy, for one set of weights.

    Arrays are indexed with their channels last but stored with them first, which makes every
    step a long run of memory.
    """

    def __init__(self) -> None:
        self._matrices: dict[bytes, Array] = {}

    @staticmethod
    def dense(x: Array, kernel: Array, bias: Array) -> Array:
        y = kernel.T @ x.reshape(-1, x.shape[-1]).T
        y += bias[:, None]
        return y.T.reshape(*x.shape[:-1], -1)

    @staticmethod
    def norm(x: Array) -> Array:
        x = x - x.mean(axis=-1, keepdims=True)
        variance = np.einsum("...c,...c->...", x, x)[..., None] / x.shape[-1]
        x *= 1 / np.sqrt(variance + EPSILON)
        return x

    @staticmethod
    def silu(x: Array) -> Array:
        """Overwrite ``x``."""
        x *= 0.5
        gate = np.tanh(x)
        gate += 1
        x *= gate
        return x

    def depthwise(self, x: Array, kernel: Array) -> Array:
        """Convolve each channel as a matrix product, a few rows of pixels at a time."""
        rows, side, _, channels = x.shape
        step, margin = side if side < KERNEL else 2, KERNEL // 2
        if (key := kernel.tobytes()) not in self._matrices:
            self._matrices[key] = _banded(kernel, side, step)
        planes = np.moveaxis(x, 3, 0).reshape(channels, rows, side * side)
        if step < side:
            padded = np.zeros((channels, rows, (side + 2 * margin) * side), np.float32)
            padded[..., margin * side : -margin * side] = planes
            windows = sliding_window_view(padded, (step + 2 * margin) * side, axis=2)
            planes = windows[:, :, :: step * side].reshape(channels, rows * side // step, -1)
        y = np.ascontiguousarray(planes) @ self._matrices[key]
        return np.moveaxis(y.reshape(channels, rows, side, side), 0, 3)


def _banded(kernel: Array, side: int, step: int) -> Array:
    """Give each channel's matrix from a window of rows to the ``step`` rows in its middle."""
    margin = KERNEL // 2 if step < side else 0
    down = np.arange(-margin, step + margin)[:, None] - np.arange(step)
    across = np.arange(side)[:, None] - np.arange(side)
    wide = np.pad(kernel.T.reshape(-1, KERNEL, KERNEL), ((0, 0), (side, side), (side, side)))
    centre = side + KERNEL // 2
    taps = wide[:, centre + down[:, None, :, None], centre + across[:, None, :]]
    return np.ascontiguousarray(taps.reshape(len(wide), -1, step * side))
