import numpy as np
import pytest
from astropy.table import vstack
from simulate import simulate

import astro_morphnet as morphnet


@pytest.fixture
def typed():
    """Two samples with different mixes: one as in training, one with few early types."""
    usual, late = simulate(3000, seed=7), simulate(6000, seed=8)
    late = late[(late["T_simulated"] > 0) | (np.arange(6000) % 10 == 0)]
    usual["place"], late["place"] = "cluster", "field"
    # Colours alone leave the classes overlapping, so that the prior matters.
    kept = ["modelMag_g", "modelMag_r", "extinction_r", "T_simulated", "place"]
    table = vstack([usual, late])[kept]
    model = morphnet.train(simulate(6000, seed=2)[kept[:-1]], "T_simulated")
    return morphnet.classify(table, model)


def test_each_groups_mix_is_recovered(typed):
    field = typed[typed["place"] == "field"]
    truth = np.mean(field["T_simulated"] < 0.5)
    corrected = morphnet.type_fractions(typed, by="place")[5:]
    plain = morphnet.type_fractions(field, prior="model")
    assert corrected["fraction"].sum() == pytest.approx(1)
    assert abs(corrected["fraction"][:2].sum() - truth) < 0.04 < plain["fraction"][:2].sum() - truth
    assert (corrected["high"] - corrected["low"])[2] > (plain["high"] - plain["low"])[2]


def test_bins_weights_and_untyped_rows(galaxies):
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


def test_classes_together_have_an_interval_of_their_own(typed):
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
def test_the_redshift_is_found_under_any_name(galaxies, name, factor):
    galaxies["redshift"][:30] = 0.02
    asked = {"by": "redshift", "bins": [0, 0.02, 0.05, 0.2]}
    expected = morphnet.type_fractions(morphnet.classify(galaxies), **asked)
    galaxies[name] = galaxies.columns.pop("redshift") * factor
    found = morphnet.type_fractions(morphnet.classify(galaxies), **asked)
    assert found.meta == expected.meta
    assert (
        found["redshift", "n"].as_array().tolist() == expected["redshift", "n"].as_array().tolist()
    )
    np.testing.assert_allclose(found["fraction"], expected["fraction"], atol=1e-4)


def test_a_count_of_bins_spans_the_typed_rows(galaxies):
    galaxies["redshift"][0] = 3
    binned = morphnet.type_fractions(morphnet.classify(galaxies), by="redshift", bins=3)
    assert binned["redshift_max"].max() == galaxies["redshift"][1:].max()


def test_a_lost_prior_is_said(galaxies):
    typed = morphnet.classify(galaxies, prefix="nn_")
    typed.meta.clear()
    with pytest.warns(morphnet.MorphnetWarning, match="prior"):
        assert morphnet.type_fractions(typed)["fraction"][0] == pytest.approx(
            typed["nn_p_E"].mean()
        )


def test_a_class_unknown_in_training_does_not_run_away(galaxies):
    spirals = galaxies[galaxies["T_simulated"] > 0]
    for model in (
        morphnet.train(spirals, "T_simulated", backend="naive_bayes"),
        morphnet.load_model("catalogue").recalibrate(spirals, "T_simulated"),
    ):
        fractions = morphnet.type_fractions(morphnet.classify(spirals, model))
        assert fractions["fraction"][:2].sum() < 0.05


def test_the_users_own_columns_do_not_get_in_the_way(galaxies):
    expected = morphnet.type_fractions(morphnet.classify(galaxies))["fraction"]
    galaxies["morph_class"] = "mine"
    typed = morphnet.classify(galaxies, prefix="nn_")
    typed["Redshift"] = 1
    weights = galaxies.to_pandas()["simulatedID"] * 0 + 1
    np.testing.assert_allclose(
        morphnet.type_fractions(typed, weights=weights)["fraction"], expected
    )
