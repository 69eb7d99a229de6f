"""The forward pass, written once for NumPy and for ``keras.ops``.

The columns of a periodic picture wrap round, and are averaged away at the end. For a galaxy
unrolled into rings, that makes the result all but independent of its rotation. An ordinary
picture's two axes are treated alike.
"""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arrays import Array, State
from ..mlp.network import ACTIVATIONS, Network
from ..state import renamed

#: Of the first layers; later ones take every step.
_STRIDES = (2, 2, 1, 2)
#: Along each axis that is not periodic, the last layer is averaged into at most this many bands.
_BANDS = 4


def convolve(pictures: Array, kernel: Array, strides: tuple[int, int]) -> Array:
    """The NumPy counterpart of ``keras.ops.conv``."""
    windows = sliding_window_view(pictures, (3, 3), axis=(1, 2))[:, :: strides[0], :: strides[1]]
    patches = np.moveaxis(windows, 3, -1).reshape(-1, kernel[..., 0].size)
    return (patches @ kernel.reshape(-1, kernel.shape[-1])).reshape(*windows.shape[:3], -1)


@dataclass(frozen=True)
class ConvNetwork:
    """The shape of one member of an ensemble.

    Attributes
    ----------
    picture
        Rows, columns and channels.
    start, others
        Where the picture starts in a row of ``x``, and how many other inputs the row has.
    channels, hidden
        The sizes of the convolutional layers, and of the dense one.
    outputs
        The number of classes, or 1 for a value.
    extra_labels
        The number of auxiliary outputs: yes-or-no labels learnt along with the main one.
    periodic
        Whether the picture's last column lies beside its first.
    """

    picture: tuple[int, ...]
    start: int
    others: int
    channels: tuple[int, ...]
    hidden: int
    outputs: int
    extra_labels: int
    periodic: bool

    @classmethod
    def from_state(cls, state: State) -> Self:
        # In release 0.1.0 every picture was periodic.
        state = {"periodic": True} | renamed(state)
        sizes: State = {key: tuple(state[key]) for key in ("picture", "channels")}
        return cls(**state | sizes)

    @property
    def head(self) -> Network:
        """The output layer, which is the MLP's."""
        kind = "value" if self.outputs == 1 else "softmax"
        return Network(self.hidden, (), (), self.outputs, "linear", kind)

    @property
    def strides(self) -> list[tuple[int, int]]:
        """Each layer's steps down and across. The first keeps all of a periodic picture's rows."""
        steps = [*_STRIDES, *[1] * len(self.channels)][: len(self.channels)]
        return [(1 if self.periodic else steps[0], steps[0]), *((step, step) for step in steps[1:])]

    def banding(self, axis: int) -> Array:
        """Give the matrix (bands, length) that averages the last layer along an axis."""
        length = math.ceil(self.picture[axis] / math.prod(step[axis] for step in self.strides))
        bands = 1 if axis and self.periodic else min(length, _BANDS)
        member = np.eye(bands, dtype=np.float32)[np.arange(length) * bands // length]
        return (member / member.sum(axis=0)).T

    @functools.cached_property
    def pooling(self) -> Array:
        """The matrix (cells, pixels) that averages the last layer over a coarse grid."""
        return np.kron(self.banding(0), self.banding(1))

    @property
    def pooled(self) -> int:
        """The number of inputs to the dense layer."""
        return len(self.pooling) * self.channels[-1] + 2 * self.others

    def initial(self, rng: np.random.Generator) -> list[Array]:
        """Draw each layer's weights by He's rule, with its biases; the head's come last."""
        sizes = [(9 * a, b) for a, b in itertools.pairwise((self.picture[2], *self.channels))]
        parameters = []
        for before, after in (*sizes, (self.pooled, self.hidden)):
            parameters += [rng.normal(0, (2 / before) ** 0.5, (before, after)), np.zeros(after)]
        parameters.append(np.zeros((self.hidden + 1) * self.extra_labels))
        parameters.append(0.3 * self.head.initial(1, "glorot", rng)[0])
        return [array.astype(np.float32) for array in parameters]

    def split(self, x: Any, gains: Array, ops: Any = np) -> tuple[Any, Any]:
        """Give the pictures, and the other inputs with marks for the missing ones."""
        stop = self.start + math.prod(self.picture)
        missing = ops.isnan(x)
        x = ops.where(missing, np.float32(0), x)
        others = [part[:, at] for part in (x, missing) for at in np.s_[: self.start, stop:]]
        others = [ops.array(part, dtype="float32") for part in others]
        pictures = ops.reshape(x[:, self.start : stop], (-1, *self.picture))
        return pictures * gains, ops.concatenate(others, axis=1)

    def forward(
        self,
        parameters: Sequence[Any],
        pictures: Any,
        others: Any,
        ops: Any = np,
        activations: Mapping[str, Any] = ACTIVATIONS,
        convolution: Callable[..., Any] = convolve,
        dropout: Any = 1,
    ) -> tuple[Any, Any]:
        """Give the head's output (1, outputs, rows) and the log odds (rows, extra labels)."""
        *kernels, weights, biases, extra, head = parameters
        for kernel, bias, strides in zip(kernels[::2], kernels[1::2], self.strides, strict=True):
            if self.periodic:
                pictures = ops.concatenate([pictures[:, :, -1:], pictures, pictures[:, :, :1]], 2)
            sides = (0, 0) if self.periodic else (1, 1)
            padded = ops.pad(pictures, ((0, 0), (1, 1), sides, (0, 0)))
            kernel = ops.reshape(kernel, (3, 3, -1, kernel.shape[1]))
            pictures = activations["relu"](convolution(padded, kernel, strides) + bias)
        pixels = ops.reshape(pictures, (-1, self.pooling.shape[1], self.channels[-1]))
        cells = ops.reshape(ops.matmul(self.pooling, pixels), (-1, self.pooled - 2 * self.others))
        pooled = ops.concatenate([cells, others], axis=1) * dropout
        hidden = activations["silu"](ops.matmul(pooled, weights) + biases)
        extra = ops.reshape(extra, (self.hidden + 1, self.extra_labels))
        return (
            self.head.forward(head[None], ops.transpose(hidden), ops, activations),
            ops.matmul(hidden, extra[:-1]) + extra[-1],
        )
