import copy

import numpy as np
import pytest
from samples import images, spectra
from simulate import simulate

import astro_morphnet as morphnet
from astro_morphnet import Flag, LabelError, MorphnetWarning, OptionError, TrainingError
from astro_morphnet.cli import main


def survey(rows, seed):
    """Another survey, whose types also run later in flatter galaxies: no shift can undo that."""
    table = simulate(rows, seed=seed)
    table["T"] = np.clip(table["T_simulated"] + 10 * (0.6 - table["expAB_r"]), -6, 10)
    table["kind"] = np.where(table["expAB_r"] < 0.55, "flat", "round")
    return table


def rms(model, table):
    return morphnet.evaluate(model, table, "T").metrics["rms"]


@pytest.fixture(scope="module")
def tuned(trained):
    return trained.fine_tune(survey(200, 3), "T")


def test_it_beats_the_old_model_and_recalibrating(trained, tuned):
    unseen = survey(1500, 4)
    recalibrated = trained.recalibrate(survey(200, 3), "T")
    assert rms(tuned, unseen) < 0.9 * min(rms(trained, unseen), rms(recalibrated, unseen))
    assert 0.6 < morphnet.evaluate(tuned, unseen, "T").metrics["coverage"] < 0.76
    told = tuned.card["fine_tuned"]
    assert told["better"] and told["rows"] == 200
    assert told["before"] == pytest.approx(rms(trained, survey(200, 3)), abs=0.15)
    assert told["after"] == pytest.approx(rms(tuned, unseen), abs=0.3)


def test_it_keeps_the_features_and_knows_all_its_training_rows(trained, tuned, tmp_path):
    tuned.save(tmp_path / "tuned.npz")
    again, table = morphnet.load_model(tmp_path / "tuned.npz"), survey(200, 3)
    assert again.inputs.versions == trained.inputs.versions
    assert np.array_equal(again.scaled_inputs(table), trained.scaled_inputs(table), equal_nan=True)
    assert np.array_equal(again.predict(table)["t_type"], tuned.predict(table)["t_type"])
    for rows, label in (table, "T"), (simulate(800, seed=2), "T_simulated"):
        with pytest.warns(MorphnetWarning, match=f"trained on {len(rows)} of these"):
            morphnet.evaluate(again, rows, label)


@pytest.mark.parametrize("options", [{}, {"output": "value"}, {"waterfall": True}], ids=str)
def test_it_starts_from_the_weights_and_says_when_it_gained_nothing(galaxies, options, capsys):
    start = morphnet.train(galaxies, "T_simulated", hidden=8, epochs=40, **options)
    before, table = copy.deepcopy(start.backend.parameters), simulate(200, seed=5)
    with pytest.warns(MorphnetWarning, match="no better than 'mlp on T_simulated'.* 200 held-out"):
        still = start.fine_tune(table, "T_simulated", learning_rate=1e-9, epochs=1)
    x = start.scaled_inputs(table)
    assert np.allclose(still.backend.predict(x), start.backend.predict(x), atol=1e-4)
    assert np.array_equal(start.backend.parameters, before)
    morphnet.report(still)
    assert "no better" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:Fine-tuning did no better")
@pytest.mark.parametrize("optimizer", ["adam", "bfgs"])
def test_weight_decay_holds_the_weights_where_they_were(trained, optimizer):
    options = {"weight_decay": 1e4, "optimizer": optimizer, "epochs": 30}
    held = trained.fine_tune(survey(200, 3), "kind", scheme="unordered", **options)
    old, new = (m.backend.network.unpack(m.backend.parameters)[0][0] for m in (trained, held))
    assert np.abs(new - old).mean() < 0.05 * np.abs(old).mean()


def test_classes_of_ones_own_from_the_shipped_model():
    table, unseen = survey(400, 3), survey(500, 4)
    table["kind"][150:] = ""
    mine = morphnet.load_model("catalogue").fine_tune(table, "kind", scheme="unordered")
    assert mine.card["training"]["left_out_unlabelled"] == 250
    assert "t_type" not in mine.predict(unseen).colnames
    assert morphnet.evaluate(mine, unseen, "kind").metrics["accuracy"] > 0.85
    with pytest.warns(MorphnetWarning, match="no better"):  # and it needs no scheme this time
        further = mine.fine_tune(unseen, "kind", learning_rate=1e-9, epochs=1)
    assert further.scheme == mine.scheme


def test_labels_that_mean_nothing_are_told(trained):
    table = survey(200, 3)
    table["kind"] = np.random.default_rng(0).choice(list("abc"), 200)
    with pytest.warns(MorphnetWarning, match="no better.*error rate"):
        trained.fine_tune(table, "kind", scheme="unordered")


def test_the_range_widens_to_the_new_rows(galaxies):
    features = ["cat_g_r", "cat_u_g"]
    start = morphnet.train(galaxies, "T_simulated", features=features, locus=features, epochs=30)
    redder = simulate(300, seed=6)
    redder["modelMag_u"] += 1.2
    outside = int(Flag.OUT_OF_RANGE | Flag.FAR_OUT_OF_RANGE)
    tuned = start.fine_tune(redder[:150], "T_simulated")
    assert np.mean(start.predict(redder[150:])["morph_flags"] & outside != 0) > 0.5
    assert np.mean(tuned.predict(redder[150:])["morph_flags"] & outside != 0) < 0.12
    assert not np.any(tuned.predict(galaxies)["morph_flags"] & int(Flag.FAR_OUT_OF_RANGE))


def test_the_spectrum_model_keeps_its_components():
    start, table = morphnet.load_model("spectrum"), spectra(160)
    blue = table["flux"][:, :200].mean(axis=1)
    table["age"] = np.where(blue > np.median(blue), "young", "old")
    mine = start.fine_tune(table[:100], "age", scheme=["old", "young"])
    assert morphnet.evaluate(mine, table[100:], "age").metrics["accuracy"] > 0.9
    assert np.array_equal(mine.predict(table)["pc"], start.predict(table)["pc"])


@pytest.mark.filterwarnings("ignore:Fine-tuning did no better")
def test_the_command_teaches_the_image_model_classes_of_ones_own(tmp_path):
    table = images(40)
    table["kind"] = (["round"] * 3 + ["flat"] * 2) * 8
    morphnet.write(table[:30], labels := tmp_path / "labels.fits")
    command = ["fine-tune", str(labels), "-l", "kind", "--scheme", "unordered", "-q"]
    assert main([*command, "--option", "epochs=2", "-o", str(tmp_path / "mine.npz")]) == 0
    typed = morphnet.classify(table[30:], tmp_path / "mine.npz")
    assert np.mean(typed["morph_class"] == typed["kind"]) >= 0.8


def test_what_it_refuses(trained):
    table = survey(100, 3)
    with pytest.raises(LabelError, match="scheme='unordered'"):
        trained.fine_tune(table, "kind")
    with pytest.raises(TrainingError, match="fine-tuning needs 20"):
        trained.fine_tune(table[:10], "T")
    with pytest.raises(OptionError, match="keeps the model's layers"):
        trained.fine_tune(table, "T", hidden=(4,))
    with pytest.raises(OptionError, match="'linear' cannot start from"):
        morphnet.train(table, "T", backend="linear").fine_tune(table, "T")
    with pytest.raises(OptionError, match="fine_tune"):
        morphnet.train(table, "T", start=trained)
