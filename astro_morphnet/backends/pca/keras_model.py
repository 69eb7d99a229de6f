"""The projection as a Keras layer."""

from typing import Any

import numpy as np

from ..framework import ExportedLayer, keras
from .components import Components, Part

ops = keras.ops


@keras.saving.register_keras_serializable("astro_morphnet")
class Scores(ExportedLayer):
    """Scaled features in; the scores out or, for a ``network``, its inputs."""

    def call(self, x: Any) -> Any:
        found = []
        for state in self.settings["parts"]:
            components = Components(**_arrays(state["components"]))
            part = Part(np.array(state["columns"]), components, np.array(state["gains"]))
            values = ops.cast(ops.take(x, part.columns, 1), "float64")
            scores = components.project(values, None, ops).scores
            found.append(part.inputs(scores, ops) if self.settings["network"] else scores)
        return ops.cast(ops.concatenate(found, axis=1), "float32")


def _arrays(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: np.array(v) if isinstance(v, list) else v for name, v in fields.items()}
