"""The map on Keras: the compiled search for the nearest cells, and export."""

from typing import Any

from ..framework import ExportedLayer, keras, tf
from .labelling import VOTERS, votes
from .matching import cell_terms, distances, nearest, row_terms

ops = keras.ops

#: Rows times cells in one call, which has an overhead to spread.
COMPILED_PAIRS = 2**21

compiled_nearest = tf.function(
    lambda rows, cells: nearest(rows, cells, ops),
    input_signature=[tf.TensorSpec([None, None])] * 2,
    jit_compile=True,
    autograph=False,
)


@keras.saving.register_keras_serializable("astro_morphnet")
class Kohonen(ExportedLayer):
    """Scaled features in; the place on the map out, with probabilities if the cells have any."""

    def call(self, x: Any) -> dict[str, Any]:
        codebook, *probabilities = self.weights
        scores = ops.matmul(row_terms(x, False, ops), cell_terms(codebook, False, ops))
        cells = ops.transpose(ops.top_k(-scores, min(VOTERS, codebook.shape[0]))[1])
        gaps = distances(x, ops.take(codebook, cells, axis=0), ops)
        columns = self.settings["columns"]
        found = {"som_x": cells[0] % columns, "som_y": cells[0] // columns, "som_distance": gaps[0]}
        if probabilities:
            shares = votes(gaps, ops)[..., None] * ops.take(probabilities[0], cells, axis=0)
            found["probabilities"] = ops.sum(shares, axis=0)
        return found
