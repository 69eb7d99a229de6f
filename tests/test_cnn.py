import pickle
import random

import numpy as np
import pytest
import samples
from astropy.table import MaskedColumn, Table

import astro_morphnet as morphnet
from astro_morphnet.backends.mlp.network import ACTIVATIONS
from astro_morphnet.flags import Flag

SMALL = {"channels": (8, 8), "hidden": 16, "epochs": 12, "batch_size": 32, "validation": 0.3}


def stripes(rows, seed):
    """Pictures whose label is the number of waves across them, at a random phase."""
    rng = np.random.default_rng(seed)
    waves = rng.integers(1, 6, rows)
    phase = np.linspace(0, 2 * np.pi, 16, endpoint=False) * waves[:, None] + rng.normal(
        0, 9, (rows, 1)
    )
    pictures = np.sin(phase)[:, None] + rng.normal(0, 0.2, (rows, 7, 16))
    return Table({"other": rng.normal(size=rows), "picture": pictures, "T": 2 * waves - 4})


def train(**options):
    features = ["other", "picture"]
    return morphnet.train(stripes(400, 0), "T", features=features, backend="cnn", **SMALL | options)


@pytest.fixture(scope="module")
def model():
    return train(ensemble=2, periodic=True)


def test_it_learns_from_the_picture_and_its_errors_cover(model):
    metrics = morphnet.evaluate(model, stripes(400, 1), "T").metrics
    assert metrics["rms"] < 1  # the labels scatter by 2.8
    assert 0.55 < metrics["coverage"] < 0.85


def test_it_learns_values_too():
    assert morphnet.evaluate(train(output="value"), stripes(200, 1), "T").metrics["rms"] < 1.2


def test_a_seed_repeats_and_global_random_state_is_left_alone():
    before = random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    first, second, other = (train(epochs=1, seed=seed).backend.members[0][0] for seed in (3, 3, 4))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, other)
    assert random.getstate() == before[0]
    assert np.array_equal(np.random.get_state()[1], before[1])  # noqa: NPY002


def test_keras_files_and_pickles_agree_with_numpy(model, tmp_path):
    table = stripes(20, 2)
    table["other"][0] = table["picture"][1, 2, 3] = np.nan
    x = model.scaled_inputs(table)
    expected = model.backend.predict(x)
    assert np.allclose(model.to_keras()(x), expected, atol=1e-5)
    model.save(tmp_path / "cnn.npz")
    for copy in morphnet.load_model(tmp_path / "cnn.npz"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(copy.backend.predict(x), expected)
    assert np.allclose(model.backend.predict(x[5:6]), expected[5:6], atol=1e-5)


def test_extra_labels_are_learnt_where_known_and_raise_flags(tmp_path):
    table, unseen = stripes(400, 0), stripes(200, 1)
    table["many"] = np.where(np.arange(400) % 2, table["T"] > 2, np.nan)
    table["few"] = table["T"] == -2
    table["T"] = MaskedColumn(table["T"], mask=table["few"])  # these rows have extra labels alone
    options = SMALL | {"extra_labels": ["many", "few"], "thresholds": {"few": 0.6}}
    options |= {"scheme": "t", "epochs": 30}
    options["flags"] = {"few": Flag.EDGE_ON, "many": "DISTURBED"}
    morphnet.train(table, "T", features="picture", backend="cnn", **options).save(
        tmp_path / "m.npz"
    )
    typed = morphnet.classify(unseen, tmp_path / "m.npz")
    disturbed, edge_on = (typed["morph_flags"] & int(f) > 0 for f in (Flag.DISTURBED, Flag.EDGE_ON))
    assert np.mean(disturbed == (unseen["T"] > 2)) > 0.9
    assert np.mean(edge_on == (unseen["T"] == -2)) > 0.9
    assert np.array_equal(edge_on, typed["few_score"] > 0.6)


def test_extra_labels_must_be_probabilities():
    table = stripes(50, 0)
    with pytest.raises(morphnet.LabelError, match="'other' must be one number from 0 to 1"):
        morphnet.train(table, "T", features="picture", backend="cnn", extra_labels=["other"])


def spots(rows, seed):
    """Pictures whose label is how far a spot lies from the middle, along x."""
    rng = np.random.default_rng(seed)
    offsets, (y, x) = rng.uniform(-10, 10, (rows, 1, 1)), np.mgrid[-7.5:8, -15.5:16]
    pictures = np.exp(-((x - offsets) ** 2 + y**2) / 4) + rng.normal(0, 0.02, (rows, 16, 32))
    return Table({"picture": pictures, "T": np.abs(offsets.ravel()) - 3})


def test_an_ordinary_picture_keeps_its_x_axis_and_its_edges_apart():
    model = morphnet.train(spots(400, 0), "T", features="picture", backend="cnn", **SMALL)
    assert morphnet.evaluate(model, spots(200, 1), "T").metrics["rms"] < 1.2  # of a scatter of 2.9
    # If the edges were joined, what a spot on one adds would depend on the other.
    backend, pictures = model.backend, np.zeros((4, 16, 32), np.float32)
    pictures[1::2, :, 0], pictures[2:, :, -1] = 5, 5
    inputs = backend.network.split(pictures.reshape(4, -1), backend.gains)
    seen = []

    def relu(sums):
        seen.append(np.maximum(sums, 0))
        return seen[-1]

    backend.network.forward(backend.members[0], *inputs, np, ACTIVATIONS | {"relu": relu})
    np.testing.assert_allclose(seen[-1][1] - seen[-1][0], seen[-1][3] - seen[-1][2], atol=1e-4)


def test_only_the_unrolled_picture_is_periodic():
    table = samples.images(20)
    table["T"], quick = np.arange(20) % 15 - 5, SMALL | {"epochs": 1, "calibrate": False}
    assert morphnet.train(table, "T", backend="cnn", **quick).backend.network.periodic


def test_time_limit_stops_it():
    assert train(epochs=10_000, max_time=0.01).card["history"][0]["stopped_by"] == "time"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channels": ()}, "channels must be"),
        ({"epochs": 0}, "epochs must be"),
        ({"dropout": 1}, "dropout must be"),
        ({"flags": {"a": "EDGE_ON"}}, "flags must be"),
        ({"thresholds": {"a": 0.5}}, "thresholds must be"),
        ({"momentum": 0.5}, "no option 'momentum'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(morphnet.OptionError, match=message):
        train(**options)


def test_it_needs_a_picture():
    with pytest.raises(morphnet.OptionError, match="needs one picture"):
        morphnet.train(stripes(50, 0), "T", features=["other"], backend="cnn")
