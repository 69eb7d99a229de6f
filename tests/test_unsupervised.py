"""Models that learn from no labels, or from a few."""

import pickle

import numpy as np
import pytest
from toys import BINS, Axis, observed, toys  # noqa: F401

import astro_morphnet as morphnet
from astro_morphnet import Flag

pytestmark = pytest.mark.usefixtures("toys")
AXIS = {"features": "curve", "backend": "axis"}
ADDED = ["morph_flags", "pc", "side", "distance", "curve_flux_denoised", "curve_tilt"]


@pytest.fixture
def model(toys):  # noqa: F811
    return morphnet.train(observed(), None, **AXIS)


def test_the_result_is_flags_and_the_back_ends_columns(model):
    table = observed(200, seed=1)
    result = morphnet.classify(table, model)
    assert result.colnames == table.colnames + ADDED
    assert Axis.fits[0]["y"] is None
    assert model.card["fit"] == {"components": 2}
    assert result["pc"].description == "Components"
    assert abs(np.corrcoef(result["pc"][:, 0], table["T_simulated"])[0, 1]) > 0.95
    assert np.array_equal(result["morph_flags"] & Flag.UNSUPPORTED_CELL > 0, result["side"] == 1)
    denoised = result["curve_flux_denoised"]
    assert (denoised.unit, denoised.description) == ("Jy", "Denoised: Flux along the curve")
    assert np.std(denoised - np.asarray(table["clean"])) < 0.4


def test_only_rows_without_usable_input_are_masked(model):
    table = observed(5, seed=1)
    table["trace"][0], table["trace"][1, -1] = np.nan, 1e4
    result = morphnet.classify(table, model)
    assert result["morph_flags"][0] == Flag.UNREADABLE
    assert result["morph_flags"][1] & Flag.FAR_OUT_OF_RANGE
    for name in ADDED[1:]:
        assert result[name].mask[0].all()
        assert not result[name].mask[1:].any()
    assert np.isnan(result["pc"].data.data[0]).all()
    assert result["side"].dtype == np.int16
    assert result["distance"].argmax() == 1


def test_no_rows_give_the_same_columns(model):
    table = observed(5)
    assert morphnet.classify(table[:0], model).dtype == morphnet.classify(table, model).dtype


def test_saving_and_pickling(model, tmp_path):
    model.save(tmp_path / "m.npz")
    expected = morphnet.classify(observed(9), model)
    for copy in morphnet.load_model(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model)):
        assert not copy.supervised
        result = morphnet.classify(observed(9), copy)
        assert all(np.array_equal(result[name], expected[name]) for name in ADDED)


@pytest.mark.parametrize("rows", [0, 4])
@pytest.mark.parametrize("suffix", ["fits", "ecsv", "vot", "parquet", "csv"])
def test_vector_results_survive_a_file(model, tmp_path, suffix, rows):
    table = observed(4)
    table["trace"][0] = np.nan
    result = morphnet.classify(table[:rows], model)[ADDED]
    if (suffix, rows) == ("ecsv", 0):
        with pytest.raises(morphnet.WriteError, match="no rows"):
            morphnet.write(result, tmp_path / "out.ecsv")
        return
    morphnet.write(result, tmp_path / f"out.{suffix}")
    back = morphnet.read(tmp_path / f"out.{suffix}")
    if suffix == "csv":
        for name, width in ("pc", 2), ("curve_flux_denoised", BINS):
            back[name] = np.ma.column_stack([back[f"{name}_{i}"] for i in range(width)])
    for name in ADDED:
        assert back[name].shape == result[name].shape
        assert np.array_equal(np.ma.getmaskarray(back[name]), np.ma.getmaskarray(result[name]))
        assert np.allclose(np.asarray(back[name])[1:], np.asarray(result[name])[1:])


def test_reconstruct_gives_every_feature(model):
    table = observed(100, seed=3)
    rebuilt = model.reconstruct(table)
    assert rebuilt.colnames == ["curve_flux", "curve_tilt"]
    assert np.corrcoef(rebuilt["curve_tilt"], table["T_simulated"])[0, 1] > 0.95
    with pytest.raises(morphnet.OptionError, match="does not reconstruct"):
        morphnet.load_model("catalogue").reconstruct(table)


def test_what_needs_types_says_so(model):
    table = observed()
    for call in (
        lambda: morphnet.evaluate(model, table, "T_simulated"),
        lambda: model.recalibrate(table, "T_simulated"),
        lambda: morphnet.type_fractions(morphnet.classify(table, model)),
        lambda: morphnet.type_fractions(morphnet.classify(table, model, prefix="map_")),
        lambda: morphnet.cross_validate(table, None, **AXIS),
        lambda: morphnet.feature_importance(table, None, **AXIS),
        lambda: morphnet.train(table, None, backend="linear"),
        lambda: morphnet.train(table, None, class_weights="balanced", **AXIS),
    ):
        with pytest.raises(morphnet.MorphnetError, match="label"):
            call()


def test_types_outlive_a_run_without_labels(model):
    both = morphnet.classify(morphnet.classify(observed()), model, overwrite=True)
    assert morphnet.type_fractions(both)["fraction"].sum() == pytest.approx(1, abs=1e-4)


def partly_labelled():
    table = observed(400)
    table["T"] = np.where(np.arange(400) < 120, table["T_simulated"], np.nan)
    return table


def test_unlabelled_rows_are_learnt_from_too():
    table = partly_labelled()
    model = morphnet.train(table, "T", class_weights="balanced", **AXIS)
    assert np.isnan(Axis.fits[0]["y"]).sum() == 280
    counts = model.card["training"]
    assert (counts["rows"], counts["labelled_rows"], counts["left_out_unlabelled"]) == (400, 120, 0)
    metrics = morphnet.evaluate(model, table[120:], "T_simulated").metrics
    assert metrics["rms"] < 1.5


def test_a_test_fold_is_unseen_even_without_its_labels():
    table = partly_labelled()
    table["field"] = np.where(np.arange(400) < 390, np.arange(400) % 3, 7)
    result = morphnet.cross_validate(table, "T", folds="field", **AXIS)
    # Two of three fields, and the ten rows of a field that has no labels.
    assert max(len(fit["x"]) for fit in Axis.fits) == 270
    assert result.metrics["n"] == 120
