"""What training, recalibrating and cross-validating make of untidy labelled tables."""

import numpy as np
import pytest
from astropy.table import Table, vstack
from simulate import simulate

import astro_morphnet as morphnet
from astro_morphnet import Flag
from astro_morphnet.plugin import Backend, registry
from astro_morphnet.schemes import STAGES

LABEL = "T_simulated"


class Nearest(Backend):
    """The label of the nearest training row, which is perfect on a copy."""

    @staticmethod
    def outputs(options):
        return ("value",)

    def fit(self, x, y, *, weights, seed, progress):
        self.x, self.y, self.weights = np.nan_to_num(x), y, weights

    def predict(self, x):
        return self.y[((np.nan_to_num(x)[:, None] - self.x) ** 2).sum(axis=2).argmin(axis=1)]


@pytest.fixture
def nearest(monkeypatch):
    entry = registry.Entry("backend", "nearest", "a test", Nearest)
    monkeypatch.setitem(registry.entries(), ("backend", "nearest"), entry)
    return {"backend": "nearest"}


@pytest.mark.parametrize("shift", [-4, -2.6, 1, 3.3])
def test_recalibrating_removes_any_shift(shift):
    mine, unseen = simulate(400, seed=5), simulate(2000, seed=6)
    for table in mine, unseen:
        table["T"] = np.clip(table[LABEL] + shift, -6, 10)
    model = morphnet.load_model("catalogue").recalibrate(mine, "T", scheme="t")
    after = morphnet.evaluate(model, unseen, "T", scheme="t").metrics
    assert abs(after["bias"]) < 0.3
    assert 0.6 < after["coverage"] < 0.76


@pytest.mark.parametrize("name", ["ps1_like.csv", "manga_restframe.csv"])
def test_recalibrating_on_misread_colours(shared_data, name):
    table = morphnet.read(shared_data.parent / "cases" / "tables" / name)
    bands = {f"{band}mag": f"modelMag_{band}" for band in "griz"} | {"g_i": "g_i"}
    own = {new: table[old] for old, new in bands.items() if old in table.colnames}
    own = Table(own | {"T": table["T"], "fracDeV_r": np.full(len(table), np.nan)})
    own["modelMag_r"] = own["modelMag_r"] if "modelMag_r" in own.colnames else 15.0
    model = morphnet.load_model("catalogue")
    assert abs(np.mean(model.predict(own)["t_type"] - own["T"])) > 1.5
    assert abs(np.mean(model.recalibrate(own, "T").predict(own)["t_type"] - own["T"])) < 0.3


def test_a_bias_that_cannot_be_removed_is_an_error(galaxies, monkeypatch):
    from astro_morphnet.model.calibration import Calibration

    monkeypatch.setattr(Calibration, "_bias", lambda *arguments: 2.0)
    with pytest.raises(morphnet.TrainingError, match=r"bias of 2\.0"):
        morphnet.load_model("catalogue").recalibrate(galaxies, LABEL)


@pytest.mark.parametrize("folds", [4, "batch"])
@pytest.mark.parametrize("relabelled", [False, True])
def test_copies_of_a_row_stay_in_one_fold(nearest, folds, relabelled):
    table, rng = Table(simulate(300, seed=1)), np.random.default_rng(0)
    table["batch"] = rng.integers(4, size=300)
    once = morphnet.cross_validate(table, LABEL, folds=folds, **nearest).metrics["rms"]
    thrice = vstack([table] * 3)[rng.permutation(900)]
    thrice["batch"], thrice["simulatedID"] = rng.integers(4, size=900), np.arange(900)
    if relabelled:  # as by three experts
        thrice[LABEL] = np.clip(thrice[LABEL] + rng.normal(0, 0.2, 900), -6, 10)
    result = morphnet.cross_validate(thrice, LABEL, folds=folds, **nearest).metrics
    assert result["rms"] == pytest.approx(once, rel=0.15)
    assert 0.58 < result["coverage"] < 0.78


def test_copies_in_training_become_weights(nearest):
    table = Table(simulate(200, seed=1))
    model = morphnet.train(vstack([table, table[:50], table[:50]]), LABEL, **nearest)
    assert model.card["training"]["copies_merged"] == 100
    assert model.backend.weights[0] == pytest.approx(3 * model.backend.weights[-1])


def test_rows_with_one_coarse_feature_are_not_copies():
    kind = np.arange(300) % 3
    table = Table({"kind": kind, "T": np.array([-5, 6, 0])[kind] + np.arange(300) % 2})
    result = morphnet.cross_validate(table, "T", features="kind", backend="naive_bayes")
    assert result.metrics["rms"] < 0.7


@pytest.mark.parametrize("wild", [None, 0, -1, 10.5, 1e20])
@pytest.mark.parametrize("rows", [60, 1000])
def test_one_wild_row_sets_no_range(wild, rows):
    log = np.random.default_rng(0).normal(10, 0.6, rows)
    table = Table({"mass": 10**log, "T": np.clip(32 - 3 * log, -6, 10)})
    if wild is not None:
        table["mass"][7] = wild
    model = morphnet.train(table, "T", features="mass", backend="linear")
    flags = model.predict(Table({"mass": [10.0, 1e15, 1e10, 1e11]}))["morph_flags"]
    assert (flags[:2] & (Flag.OUT_OF_RANGE | Flag.FAR_OUT_OF_RANGE)).all()
    assert not flags[2:].any()
    assert np.ptp(model.predict(Table({"mass": [1e9, 1e11]}))["t_type"]) > 1


def test_a_range_a_name_and_a_card_can_be_given(galaxies):
    model = morphnet.train(
        galaxies,
        LABEL,
        backend="linear",
        limits={"cat_r": (14, 16), "cat_redshift": None},
        locus=["cat_u_g", "cat_g_r"],
        prior_by="cat_g_r",
        name="mine",
        card={"description": "A test."},
    )
    assert (model.name, model.card["description"]) == ("mine", "A test.")
    assert model.domain.limits["cat_r"] == [12, 14, 16, 18]
    assert "cat_redshift" not in model.domain.limits
    ellipticals = model.prior_trend["shares"][0]
    assert ellipticals[0] < 0.05 < max(ellipticals)
    colours = model.measure(galaxies).values
    odd = galaxies[[int(np.argmax(colours["cat_g_r"]))]]
    odd["modelMag_u"] += np.min(colours["cat_u_g"]) - model.measure(odd).values["cat_u_g"]
    assert model.domain.excess(model.measure(odd).using(["cat_u_g", "cat_g_r"])) > 0
    with pytest.raises(morphnet.OptionError, match="rising"):
        morphnet.train(galaxies, LABEL, backend="linear", limits={"cat_r": (16, 14)})
    with pytest.raises(morphnet.OptionError, match="'cat_rr'"):
        morphnet.train(galaxies, LABEL, backend="linear", limits={"cat_rr": (14, 16)})


def test_rows_can_be_weighted(galaxies):
    galaxies["w"] = np.where(np.arange(600) % 2, 1.0, 1e-6)
    galaxies["T"] = np.where(np.arange(600) % 2, galaxies[LABEL], -6)
    model = morphnet.train(galaxies, "T", backend="linear", weights="w")
    assert abs(np.mean(model.predict(galaxies)["t_type"] - galaxies[LABEL])) < 0.3
    galaxies["w"][0] = -1
    with pytest.raises(morphnet.ColumnError, match="weights"):
        morphnet.train(galaxies, "T", backend="linear", weights="w")


def test_a_model_from_simulated_features_and_soft_labels(galaxies):
    table = morphnet.extract(galaxies, "catalogue")
    table.keep_columns([name for name in table.colnames if name.startswith("cat_")])
    soft = np.exp(-0.5 * (np.asarray(galaxies[LABEL])[:, None] - STAGES) ** 2)
    table["p"] = soft / soft.sum(axis=1, keepdims=True)
    options = {"extracted": True, "backend": "naive_bayes"}
    single = morphnet.train(table, "p", features="cat_g_r", calibrate=False, **options)
    assert list(single.inputs.extractors) == ["catalogue"]
    with pytest.raises(morphnet.OptionError, match="calibrate=False"):
        morphnet.train(table, "p", **options)
    raw = morphnet.train(table[:300], "p", calibrate=False, **options)
    model = raw.calibrate([(raw, galaxies[300:])], LABEL)
    scores = morphnet.evaluate(model, simulate(2000, seed=9), LABEL).metrics
    assert scores["correlation"] > 0.8
    assert 0.6 < scores["coverage"] < 0.76


def test_codes_are_mapped_again_for_the_same_label(galaxies):
    galaxies["code"] = np.digitize(galaxies[LABEL], [-3.5, 0.5, 4.5])
    with pytest.raises(morphnet.LabelError):
        morphnet.evaluate("catalogue", galaxies, "code")
    scheme = {0: "E", 1: "S0", 2: 2, 3: 6}
    model = morphnet.train(galaxies[:300], "code", scheme=scheme, backend="linear")
    assert set(morphnet.evaluate(model, galaxies[300:], "code").labels) == {-5, -2, 2, 6}


@pytest.mark.parametrize("unknown", [-2, -5])
def test_codes_with_a_negative_sentinel_are_not_t(galaxies, unknown):
    galaxies["class"] = np.where(np.arange(600) % 20, np.arange(600) % 5, unknown)
    with pytest.raises(morphnet.LabelError, match="may not be T"):
        morphnet.train(galaxies, "class", backend="linear")
