"""The autoencoder as a Keras model."""

from typing import Any

import numpy as np

from ..framework import ACTIVATIONS, ExportedLayer, keras
from .network import Bottleneck

ops = keras.ops


@keras.saving.register_keras_serializable("astro_morphnet")
class Autoencoding(ExportedLayer):
    """Scaled features in; the latent coordinates and the reconstruction out."""

    def call(self, x: Any) -> dict[str, Any]:
        network = Bottleneck.from_state(self.settings["network"])
        centre, axes = (np.array(self.settings[name], np.float32) for name in ("centre", "axes"))
        inputs = network.encode(ops.transpose(x), ops)
        codes, outputs = network.run(self.weights[0], inputs, ops, ACTIVATIONS)
        latent = ops.matmul(ops.transpose(codes[0]) - centre, axes)
        return {"latent": latent, "reconstruction": ops.transpose(outputs[0])}
