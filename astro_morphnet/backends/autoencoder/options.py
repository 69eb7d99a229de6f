"""The autoencoder's options: two of its own, and those of the MLP that apply."""

from typing import Any

from ...checks import is_count, refuse_unknown, require, require_count
from ..clustering import MAX_CLUSTERS
from ..mlp.options import Options

_SHARED = (
    "hidden",
    "activation",
    "learning_rate",
    "batch_size",
    "weight_decay",
    "hide",
    "validation",
    "epochs",
    "patience",
    "max_time",
)


def read_options(options: dict[str, Any], features: int) -> tuple[int, int, Options]:
    """Give the numbers of components and of clusters, and how to train."""
    refuse_unknown(options, ("components", "clusters", *_SHARED), "autoencoder")
    chosen = {
        "components": min(2, max(features - 1, 1)),
        "clusters": 5,
        "hidden": (48, 48),
        "weight_decay": 0.1,
        "hide": 0.02,
        "validation": 0.15,
        # Every weight of a neuron takes a step of this size, so many inputs need smaller ones.
        "learning_rate": 0.004 * min(1, (64 / features) ** 0.5),
    } | {name: value for name, value in options.items() if value is not None}
    components, clusters = chosen.pop("components"), chosen.pop("clusters")
    narrow = is_count(components) and components < features
    require("components", components, narrow, f"from 1, and fewer than the {features} inputs")
    require_count("clusters", clusters, MAX_CLUSTERS)
    training = Options.given(chosen | {"ensemble": 1, "init": "glorot", "optimizer": "adam"})
    require("hidden", training.hidden, training.hidden, "at least one layer (or use backend='pca')")
    require("activation", "hardlim", training.activation != "hardlim", "one with a gradient")
    return int(components), int(clusters), training
