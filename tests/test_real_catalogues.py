"""Real survey files. The shipped models have seen the labelled ones, so their accuracy is read
from the out-of-fold scores that the recipe recorded."""

import warnings

import numpy as np
import pytest
from astropy.table import Table

import astro_morphnet as morphnet


@pytest.fixture
def formats(shared_data):
    return shared_data / "formats" / "tables"


def recorded(model):
    scores = morphnet.load_model(model).card["scores"]
    return {title.removesuffix(" (out of fold)"): values for title, values in scores.items()}


def test_the_recorded_scores_meet_the_targets():
    scores = recorded("catalogue")
    assert scores["reference sample"]["rms"] <= 1.78
    for sample in "reference sample", "reference sample, colours alone":
        assert 0.64 <= scores[sample]["coverage"] <= 0.76
        assert scores[sample]["untyped"] < 0.01
    assert scores["recall, NSA and Virgo"]["Irr"] >= 0.7
    assert abs(scores["late types, NSA and Virgo"]["Sd-Im mean error"]) < 1
    zoo = scores["Galaxy Zoo"]
    for kind in "spirals", "ellipticals":
        assert zoo[kind] >= 0.9
        assert zoo[f"{kind}, z > 0.1"] >= 0.85
        assert zoo[f"{kind}, z > 0.1, redshift not given"] >= 0.8
    assert zoo["face-on spirals"] >= 0.8
    assert scores["early fraction at fixed luminosity"]["drift"] < 0.1


def test_the_shipped_network_costs_less_than_five_small_ones():
    backend = morphnet.load_model("catalogue").backend
    small = (backend.network.inputs + 1) * 48 + 49 * 48 + 49 * 17
    assert backend.parameters.size <= 5 * small


def test_todays_code_reads_the_training_rows_as_the_recipe_did(reference):
    with pytest.warns(morphnet.MorphnetWarning, match="trained on"):
        result = morphnet.evaluate("catalogue", reference, "T")
    assert result.training_rows > 0.95 * len(reference)
    assert result.metrics["rms"] < recorded("catalogue")["reference sample"]["rms"]


def test_removing_a_column_does_not_shift_the_mean_type(reference):
    whole = morphnet.classify(reference)["t_type"]
    for name in "redshift", "axis_ratio", "petroMag_r", "modelMag_u", "lnLDeV_r", "petroR50_r":
        fewer = reference[[other for other in reference.colnames if other != name]]
        moved = morphnet.classify(fewer)["t_type"] - whole
        assert abs(moved[~np.ma.getmaskarray(reference[name])].mean()) < 0.25, name


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("nsa_vectors.fits", 0.9, 1),
        ("sdss_photo_vectors.fits", 0.6, 0.95),
        ("commented_header.txt", 0.95, 0.995),
        ("zoo_colours.npy", 0.95, 1),
        ("skyserver_sql.csv", 0.3, 0.55),
        ("skyserver_crossid.csv", 0.005, 0.06),
    ],
)
def test_files_as_users_get_them(formats, name, least, most):
    assert least <= 1 - morphnet.classify(formats / name)["t_type"].mask.mean() <= most


def test_a_skyserver_export_through_plain_astropy(formats):
    typed = morphnet.classify(Table.read(formats / "skyserver_sql.csv"))
    assert typed["t_type"].mask[typed["z"] > 0.33].all()
    assert (
        typed["t_type"]
        .mask[(typed["z"] > 0.01) & (typed["z"] < 0.15) & (typed["modelMag_r"] < 17.7)]
        .mean()
        < 0.03
    )


def test_galaxies_that_no_model_trained_on(formats):
    typed = morphnet.classify(formats / "zoo_colours.npy")
    early = (typed["p_E"] + typed["p_S0"]).filled(np.nan)
    assert np.mean(early[typed["class"] == "spiral"] < 0.5) > 0.9
    assert np.mean(early[typed["class"] == "elliptical"] >= 0.5) > 0.85


def test_a_table_without_photometry_says_what_it_lacks(formats):
    with pytest.raises(morphnet.NoInputsError, match="Looked for"):
        morphnet.classify(formats / "cds" / "tablea1.dat")


def test_default_training_beats_scikit_learn(shared_data):
    from sklearn import ensemble, impute, model_selection, neural_network, pipeline, preprocessing

    table = morphnet.read(shared_data / "catalogues" / "manga_expert.csv.gz")
    names = [*table.colnames[5:-1], "redshift"]
    ours = morphnet.cross_validate(table, "T", features=names, folds="fold").metrics
    assert ours["untyped"] < 0.002
    x = np.column_stack([np.where(table[name] <= -999, np.nan, table[name]) for name in names])
    for peer in (
        ensemble.HistGradientBoostingRegressor(random_state=0),
        ensemble.GradientBoostingRegressor(random_state=0),
        neural_network.MLPRegressor(random_state=0),
    ):
        steps = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), peer)
        split = model_selection.PredefinedSplit(table["fold"])
        with warnings.catch_warnings(action="ignore"):  # its default stops before converging
            t = model_selection.cross_val_predict(steps, x, table["T"], cv=split)
        assert ours["rms"] < np.sqrt(np.mean((t - table["T"]) ** 2))


def test_a_surveys_early_fraction_does_not_depend_on_the_columns_given(shared_data):
    zoo = morphnet.read(shared_data / "catalogues" / "zoo_votes.csv")
    magnitudes = [f"mag_{band}" for band in "ugriz"]
    choices = (
        zoo.colnames,
        [*magnitudes, "redshift"],
        [*magnitudes, "deVRad_r", "expRad_r", "expAB_r"],
    )
    early = [
        morphnet.type_fractions(morphnet.classify(zoo[names]))["fraction"][:2].sum()
        for names in choices
    ]
    assert np.ptp(early) < 0.08
