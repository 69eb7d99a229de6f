"""What holds for every built-in back end."""

import re
from dataclasses import fields

import numpy as np
import pytest
from astropy.table import Table

import astro_morphnet as morphnet
from astro_morphnet.backends import cnn, mlp, som

SMALL = {
    "mlp": {"epochs": 2},
    "cnn": {"epochs": 1, "channels": (4,), "hidden": 8, "ensemble": 2},
    "pca": {"epochs": 2, "components": 2},
    "som": {},
    "autoencoder": {"epochs": 2},
}


@pytest.mark.parametrize(
    ("backend", "options"),
    [(mlp.MLP, mlp.options), (cnn.CNN, cnn.options), (som.SOM, som.options)],
)
def test_help_describes_every_option(backend, options):
    described = re.findall(r"(?m)^ *(\w+) : ", backend.__doc__)
    assert set(described) == {field.name for field in fields(options.Options)}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Keras's own use of NumPy
@pytest.mark.parametrize("backend", SMALL)
def test_the_keras_model_survives_a_keras_file(backend, tmp_path):
    from astro_morphnet.backends.framework import keras

    rng = np.random.default_rng(0)
    table = Table({"a": rng.normal(size=600), "stamp": rng.normal(size=(600, 4, 4))})
    table["T"] = np.clip(np.round(3 * table["a"]), -5, 10)
    model = morphnet.train(table, "T", features=["a", "stamp"], backend=backend, **SMALL[backend])
    x, exported = model.scaled_inputs(table[:5]), model.to_keras()
    exported.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for ours, theirs in zip(*(keras.tree.flatten(m(x)) for m in (exported, loaded)), strict=True):
        assert np.any(ours)
        np.testing.assert_array_equal(ours, theirs)
