import numpy as np
import pytest
from astropy.table import Table, vstack
from simulate import simulate

import astro_morphnet as morphnet
from astro_morphnet.evaluation.grouping import group_folds, group_rows, stratified_folds
from astro_morphnet.evaluation.metrics import confusion_scores
from astro_morphnet.schemes import CLASSES, class_index

LINEAR = {"features": ["signal", "weak", "noise"], "backend": "linear"}


@pytest.fixture
def table():
    signal, weak, noise, error = np.random.default_rng(0).uniform(-1, 1, (4, 500))
    t = 2 + 5 * signal + weak + error
    return Table({"signal": signal, "weak": weak, "noise": noise, "T": t})


def test_balls_table_4_2():
    network = [[203, 77, 25, 1, 5], [109, 229, 240, 7, 2], [12, 85, 1281, 218, 15]]
    network += [[1, 4, 304, 415, 36], [0, 0, 53, 69, 126]]
    automatic = [[197, 87, 17, 5, 5], [184, 218, 155, 28, 2], [106, 12, 791, 664, 38]]
    automatic += [[22, 11, 24, 631, 72], [22, 9, 31, 42, 144]]
    scores = confusion_scores(np.array([network, automatic]))
    assert scores["accuracy"].round(3).tolist() == [0.641, 0.563]
    assert scores["within_one"][0].round(3) == 0.964


def test_metrics_match_a_direct_calculation(galaxies):
    galaxies["redshift"][:30] = 2
    galaxies["T_simulated"][-100:] = 99
    typed = morphnet.classify(galaxies)
    result = morphnet.evaluate("catalogue", typed, "T_simulated")
    rows = typed[30:-100]
    t, label = np.array(rows["t_type"], float), np.array(rows["T_simulated"])
    said, true = np.array([CLASSES.index(name) for name in rows["morph_class"]]), class_index(label)
    recall = [np.mean(said[true == index] == index) for index in range(5)]
    assert result.metrics == pytest.approx(
        {
            "n": 470,
            "rms": np.sqrt(np.mean((t - label) ** 2)),
            "bias": np.mean(t - label),
            "correlation": np.corrcoef(t, label)[0, 1],
            "accuracy": np.mean(said == true),
            "balanced_accuracy": np.mean(recall),
            "within_one": np.mean(np.abs(said - true) <= 1),
            "coverage": np.mean(np.abs(t - label) <= rows["t_type_err"]),
            "untyped": 30 / 500,
        }
    )
    assert list(result.per_class["recall"]) == pytest.approx(recall)
    assert result.per_class["precision"][0] == pytest.approx(np.mean(true[said == 0] == 0))
    assert result.confusion[0, 1] == np.sum((true == 0) & (said == 1))
    assert result.predictions["t_type"].mask.sum() == 130
    low, high = result.intervals["bias"]
    assert high - low == pytest.approx(2 * 1.96 * np.std(t - label) / np.sqrt(470), rel=0.2)
    assert all(
        low <= result.metrics[name] <= high for name, (low, high) in result.intervals.items()
    )
    residuals = result.residuals("expAB_r", [0, 0.5, 1])
    assert residuals["bias"][0] == pytest.approx(np.mean((t - label)[rows["expAB_r"] < 0.5]))
    assert residuals["n"].sum() == 470


def test_probabilities_are_calibrated(trained):
    table = morphnet.evaluate(trained, simulate(5000, seed=9), "T_simulated").calibration
    assert np.average(np.abs(table["predicted"] - table["observed"]), weights=table["n"]) < 0.02


def test_cross_validation_cannot_learn_noise():
    rng = np.random.default_rng(0)
    noise = Table({"x": rng.normal(size=(120, 60)), "T": rng.uniform(-5, 9, 120)})
    result = morphnet.cross_validate(noise, "T", features="x", backend="linear")
    assert result.metrics["rms"] > noise["T"].std()


def test_folds_are_stratified_or_keep_groups_whole():
    labels = np.repeat([0.0, 1.0], [90, 10])
    assert np.bincount(stratified_folds(labels, 5, 0)[labels == 1]).tolist() == [2] * 5
    plates = np.arange(300) % 37
    folds = group_folds(plates, np.ones(300, bool))
    assert len(set(folds)) == 10
    assert all(len(set(folds[plates == plate])) == 1 for plate in range(37))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_single_precision_sentinel_is_in_no_group(dtype):
    column = np.array([1, 2, 99.99], np.float32).astype(dtype)
    assert group_rows(column, "mag", None, np.ones(len(column), bool)).labels["mag"].tolist() == [
        1,
        2,
    ]


@pytest.mark.parametrize("folds", [1, 10**6, 2.5, "nope"])
def test_bad_folds(table, folds):
    with pytest.raises(morphnet.MorphnetError, match="folds"):
        morphnet.cross_validate(table, "T", folds=folds, **LINEAR)


def test_training_rows_are_recognised_after_a_trip_through_a_file(table, tmp_path):
    model = morphnet.train(table[:300], "T", **LINEAR)
    morphnet.write(table[::-1][:250], tmp_path / "t.csv")
    with pytest.warns(morphnet.MorphnetWarning, match="trained on 50 "):
        assert morphnet.evaluate(model, tmp_path / "t.csv", "T").training_rows == 50


def test_importance_ranks_the_features(table):
    ranking = morphnet.feature_importance(table, "T", **LINEAR)
    assert list(ranking["feature"]) == ["signal", "weak", "noise"]
    assert ranking["importance_low"][1] > 0.1 > ranking["importance_high"][2]


def test_models_are_compared_on_the_same_folds(table):
    models = {"poor": {"features": ["weak"]}, "good": {}, "twin": {}}
    ranking = morphnet.compare_models(table, "T", models, **LINEAR)
    assert list(ranking["model"]) == ["good", "twin", "poor"]
    assert ranking["behind_high"][1] == 0 < ranking["behind_low"][2]
    assert ranking["rms"][0] == morphnet.cross_validate(table, "T", **LINEAR).metrics["rms"]


def test_searching_subsets(table):
    assert morphnet.search_features(table, "T", **LINEAR)["features"][0].startswith("signal, weak")
    assert len(morphnet.search_features(table, "T", subsets="all", **LINEAR)) == 7
    listed = morphnet.search_features(table, "T", subsets=[["noise"], ["signal"]], **LINEAR)
    assert list(listed["features"]) == ["signal", "noise"]


def test_experts_by_lahavs_equation():
    table = Table(
        {"x": [1, 3, 5, 11, 2], "y": ["Sb", "Sb", "Sb", "Sa", ""], "w": [1, 3, -5, 99, 99]}
    )
    pairs = morphnet.compare_experts(table, ["x", "y", "w"])
    assert list(pairs[0]["a", "b", "n", "rms", "bias"]) == ["x", "y", 3, np.sqrt(8 / 3), 0]
    assert pairs["bias"][1] == pytest.approx(10 / 3)
    assert morphnet.consensus(table, ["x", "y", "w"]).tolist() == pytest.approx([5 / 3, 3, 4, 1, 2])
    assert morphnet.consensus(table, ["x", "w"]).mask.tolist() == [False, False, True, True, False]


def test_the_model_is_one_more_expert(galaxies):
    pairs = morphnet.compare_experts(galaxies, ["T_simulated"], model="catalogue")
    expected = morphnet.evaluate("catalogue", galaxies, "T_simulated").metrics["rms"]
    assert (pairs["b"][0], pairs["rms"][0]) == ("model", pytest.approx(expected))


class TestFractions:
    @pytest.fixture
    def typed(self):
        """Two samples with different mixes: one as in training, one with few early types."""
        usual, late = simulate(3000, seed=7), simulate(6000, seed=8)
        late = late[(late["T_simulated"] > 0) | (np.arange(6000) % 10 == 0)]
        usual["place"], late["place"] = "cluster", "field"
        # Colours alone leave the classes overlapping, so that the prior matters.
        kept = ["modelMag_g", "modelMag_r", "extinction_r", "T_simulated", "place"]
        table = vstack([usual, late])[kept]
        model = morphnet.train(simulate(6000, seed=2)[kept[:-1]], "T_simulated")
        return morphnet.classify(table, model)

    def test_each_groups_mix_is_recovered(self, typed):
        field = typed[typed["place"] == "field"]
        truth = np.mean(field["T_simulated"] < 0.5)
        corrected = morphnet.type_fractions(typed, by="place")[5:]
        plain = morphnet.type_fractions(field, prior="model")
        assert corrected["fraction"].sum() == pytest.approx(1)
        assert (
            abs(corrected["fraction"][:2].sum() - truth)
            < 0.04
            < plain["fraction"][:2].sum() - truth
        )
        assert (corrected["high"] - corrected["low"])[2] > (plain["high"] - plain["low"])[2]

    def test_bins_weights_and_untyped_rows(self, galaxies):
        galaxies["expAB_r"][0] = 7
        typed = morphnet.classify(galaxies)
        binned = morphnet.type_fractions(typed, by="redshift", bins=[0, 0.05, 0.2, 0.3])
        assert (binned["n"][::5].sum(), binned["untyped"][::5].sum()) == (599, 1)
        assert np.isnan(binned["fraction"][10:]).all()
        assert all(row["low"] <= row["fraction"] <= row["high"] for row in binned[:10])
        weighted = morphnet.type_fractions(typed, weights=7.0 * (np.arange(600) < 200))
        np.testing.assert_allclose(
            weighted["fraction"], morphnet.type_fractions(typed[:200])["fraction"]
        )
        with pytest.raises(morphnet.OptionError, match="negative"):
            morphnet.type_fractions(typed, weights=-np.ones(600))

    def test_classes_together_have_an_interval_of_their_own(self, typed):
        each, sides = (morphnet.type_fractions(typed, classes=c) for c in (None, "early-late"))
        assert sides["class"].tolist() == ["early", "late"]
        assert sides["fraction"][0] == pytest.approx(each["fraction"][:2].sum())
        assert sides["low"][0] == pytest.approx(1 - sides["high"][1], abs=1e-5)
        alone = morphnet.type_fractions(typed, classes={"lenticular": "S0"})
        assert list(alone[0])[1:] == pytest.approx(list(each[1])[1:])
        for wrong in "early", {"disc": ["Sb"]}, {}:
            with pytest.raises(morphnet.OptionError, match="Sa\\+Sb"):
                morphnet.type_fractions(typed, classes=wrong)

    @pytest.mark.parametrize(("name", "factor"), [("z", 1), ("cz", 299792.458)])
    def test_the_redshift_is_found_under_any_name(self, galaxies, name, factor):
        galaxies["redshift"][:30] = 0.02
        asked = {"by": "redshift", "bins": [0, 0.02, 0.05, 0.2]}
        expected = morphnet.type_fractions(morphnet.classify(galaxies), **asked)
        galaxies[name] = galaxies.columns.pop("redshift") * factor
        found = morphnet.type_fractions(morphnet.classify(galaxies), **asked)
        assert found.meta == expected.meta
        assert (
            found["redshift", "n"].as_array().tolist()
            == expected["redshift", "n"].as_array().tolist()
        )
        np.testing.assert_allclose(found["fraction"], expected["fraction"], atol=1e-4)

    def test_a_count_of_bins_spans_the_typed_rows(self, galaxies):
        galaxies["redshift"][0] = 3
        binned = morphnet.type_fractions(morphnet.classify(galaxies), by="redshift", bins=3)
        assert binned["redshift_max"].max() == galaxies["redshift"][1:].max()

    def test_a_lost_prior_is_said(self, galaxies):
        typed = morphnet.classify(galaxies, prefix="nn_")
        typed.meta.clear()
        with pytest.warns(morphnet.MorphnetWarning, match="prior"):
            assert morphnet.type_fractions(typed)["fraction"][0] == pytest.approx(
                typed["nn_p_E"].mean()
            )

    def test_a_class_unknown_in_training_does_not_run_away(self, galaxies):
        spirals = galaxies[galaxies["T_simulated"] > 0]
        for model in (
            morphnet.train(spirals, "T_simulated", backend="naive_bayes"),
            morphnet.load_model("catalogue").recalibrate(spirals, "T_simulated"),
        ):
            fractions = morphnet.type_fractions(morphnet.classify(spirals, model))
            assert fractions["fraction"][:2].sum() < 0.05

    def test_the_users_own_columns_do_not_get_in_the_way(self, galaxies):
        expected = morphnet.type_fractions(morphnet.classify(galaxies))["fraction"]
        galaxies["morph_class"] = "mine"
        typed = morphnet.classify(galaxies, prefix="nn_")
        typed["Redshift"] = 1
        weights = galaxies.to_pandas()["simulatedID"] * 0 + 1
        np.testing.assert_allclose(
            morphnet.type_fractions(typed, weights=weights)["fraction"], expected
        )


def test_no_model_wins_by_leaving_rows_untyped(table):
    table["rare"] = np.where(np.arange(500) < 60, table["T"] + table["noise"] / 10, np.nan)
    ranking = morphnet.search_features(
        table, "T", subsets=[["rare"], ["signal"]], features=["rare", "signal"], backend="linear"
    )
    assert list(ranking["features"]) == ["signal", "rare"]
    assert ranking["rms"][1] < ranking["rms"][0]
