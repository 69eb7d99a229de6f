"""The one module that imports Keras. That takes seconds, so only training loads it."""

import functools
import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array, State
from ..errors import OptionError, TrainingError
from ..plugin import keeping_random_state

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN announces itself on stderr, and the compiled loops do not use it.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

if os.environ["KERAS_BACKEND"] != "tensorflow":
    raise OptionError("Training needs Keras on TensorFlow: unset KERAS_BACKEND.")

try:
    with keeping_random_state():
        import keras
        import tensorflow as tf
except Exception as error:  # beside an unsuitable NumPy or Python it can fail in any way
    raise TrainingError(
        f"Training needs TensorFlow, which failed to import: {error!r}. Reinstall it "
        "with astro-morphnet in a fresh environment."
    ) from error

__all__ = ["ACTIVATIONS", "ExportedLayer", "keras", "tf"]

#: The counterpart of ``network.ACTIVATIONS``.
ACTIVATIONS = {
    "linear": keras.activations.linear,
    "logsig": keras.ops.sigmoid,
    "tansig": keras.ops.tanh,
    "relu": keras.ops.relu,
    "silu": keras.ops.silu,
    "gelu": keras.ops.gelu,
}


class ExportedLayer(keras.layers.Layer):
    """A trained back end as a Keras layer. A subclass writes ``call``, and registers itself.

    It finds its trainable arrays in ``self.weights``, and all else in ``self.settings``.
    """

    def __init__(self, shapes: list[list[int]], settings: str, **options: Any) -> None:
        super().__init__(**options)
        self.settings_json = settings
        for shape in shapes:
            self.add_weight(tuple(shape), initializer="zeros")

    @classmethod
    def model(cls, inputs: int, weights: Sequence[Array], **settings: Any) -> Any:
        """Make the Keras model of this one layer, for rows of ``inputs`` scaled features."""
        shapes = [list(array.shape) for array in weights]
        layer = cls(shapes, json.dumps(settings, default=np.ndarray.tolist))
        layer.set_weights(weights)
        x = keras.Input((inputs,))
        return keras.Model(x, layer(x))

    @functools.cached_property
    def settings(self) -> State:
        return json.loads(self.settings_json)

    def get_config(self) -> dict[str, Any]:
        shapes = [list(weight.shape) for weight in self.weights]
        return {**super().get_config(), "shapes": shapes, "settings": self.settings_json}
