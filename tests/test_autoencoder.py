import numpy as np
import pytest
from astropy.table import Table

import astro_morphnet as morphnet
from astro_morphnet.backends.autoencoder.outliers import OutlierScorer

NAMES = [f"col{index}" for index in range(10)]


def surface(rows, seed):
    """A curved sheet in ten dimensions, with a type that runs along it."""
    shape, rng = np.random.default_rng(0).normal(size=(3, 10)), np.random.default_rng(seed)
    place = rng.uniform(-1, 1, (rows, 2)) * (2, 1)
    table = Table(np.sin(place @ shape[:2] + shape[2]) + rng.normal(0, 0.04, (rows, 10)))
    table["T"] = np.round(2 + 3 * place[:, 0])
    return table


def matrix(table):
    return np.column_stack([table[name] for name in NAMES])


def autoencoder(table, label=None, **options):
    return morphnet.train(table, label, backend="autoencoder", **{"features": NAMES} | options)


@pytest.fixture(scope="module")
def model():
    return autoencoder(surface(1500, 1))


def test_it_reconstructs_unseen_rows_better_than_pca(model):
    learnt, unseen = matrix(surface(1500, 1)), surface(500, 2)
    centre = learnt.mean(axis=0)
    axes = np.linalg.svd(learnt - centre, full_matrices=False)[2][:2]
    linear = np.mean(((matrix(unseen) - centre) @ (axes.T @ axes - np.eye(10))) ** 2)
    assert np.mean((matrix(model.reconstruct(unseen)) - matrix(unseen)) ** 2) < linear / 5
    fit = model.card["fit"]
    assert fit["explained_by_pca"] < 0.9 < fit["explained_variance"]


def test_latent_coordinates_are_ordered_and_clusters_follow_the_first(model):
    placed = morphnet.classify(surface(1500, 1), model)
    latent = np.asarray(placed["latent"])
    assert latent[:, 0].std() > latent[:, 1].std()
    assert abs(np.corrcoef(latent.T)[0, 1]) < 0.01
    means = [latent[placed["cluster"] == cluster, 0].mean() for cluster in range(5)]
    assert means == sorted(means)


def test_outliers_planted_in_the_training_rows_rank_first():
    table, rng = surface(2000, 3), np.random.default_rng(4)
    # Ordinary values wrongly combined, but not those that land near a real row by chance.
    real = matrix(table)
    mixed = [
        row
        for row in rng.permuted(real, axis=0)[:50]
        if np.linalg.norm(real - row, axis=1).min() > 1
    ]
    for row in range(5):
        table[NAMES[row]][row] += 4
        table[5 + row] = [*mixed[row], 0]
    table["col3"][100:200] = np.nan
    scores = morphnet.classify(table, autoencoder(table))["outlier_score"]
    assert set(range(10)) <= set(np.argsort(-scores)[:20])
    assert 0.6 < np.median(np.asarray(scores)) < 1.2


def test_noise_does_not_make_a_row_strange():
    rng = np.random.default_rng(0)
    clean = rng.normal(size=(2000, 50))
    variance = np.where(np.arange(2000) < 100, 4, 0.01)[:, None] * np.ones(50)
    x = clean + rng.normal(size=clean.shape) * np.sqrt(variance + 0.01)
    x[-1] += 0.7
    scores = OutlierScorer.fit(x, clean, variance, rng).score(x, clean, variance)
    assert scores.argmax() == 1999
    assert scores[:100].mean() == pytest.approx(1, abs=0.1)


def test_gaps_are_filled(model):
    table = surface(300, 2)
    truth, table["col4"] = table["col4"].copy(), np.nan
    assert np.std(model.reconstruct(table)["col4"] - truth) < 0.4 * truth.std()


def test_labels_for_some_rows_give_types_and_the_file_keeps_them(model, tmp_path):
    table, unseen = surface(1500, 1), surface(400, 2)
    table["T"][400:] = np.nan
    typed = autoencoder(table, "T")
    assert np.array_equal(typed.backend.parameters, model.backend.parameters)
    assert morphnet.evaluate(typed, unseen, "T").metrics["rms"] < 1
    typed.save(tmp_path / "m.npz")
    whole, part = (
        morphnet.classify(unseen, typed),
        morphnet.classify(unseen[:7], tmp_path / "m.npz"),
    )
    for name in "t_type", "latent", "outlier_score", "cluster":
        assert np.allclose(whole[name][:7], part[name], atol=1e-3)


def test_keras_gives_the_same_numbers(model):
    x = model.scaled_inputs(surface(50, 2))
    x[::3, 2] = np.nan
    ours, theirs = model.backend.run(x), model.to_keras()(x)
    assert np.allclose(ours.columns["latent"], theirs["latent"].numpy(), atol=1e-4)
    assert np.allclose(ours.reconstruction, theirs["reconstruction"].numpy(), atol=1e-4)


@pytest.mark.parametrize(
    "options", [{"components": 10}, {"components": 0}, {"hidden": ()}, {"ensemble": 3}]
)
def test_bad_options_are_named(options):
    with pytest.raises(morphnet.OptionError, match=next(iter(options))):
        autoencoder(surface(50, 1), **options)


def test_conditional_residuals_agree_with_the_inverted_covariance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 8)) @ rng.normal(size=(8, 8))
    scorer = OutlierScorer.fit(x, 0 * x, None, rng)
    known = np.arange(8) != 2
    covariance = scorer.factors.T @ scorer.factors + np.diag(scorer.unshared)
    precision = np.linalg.inv(covariance[known][:, known])
    found = scorer._conditional(x[:3] * known, np.tile(known / scorer.unshared, (3, 1)))
    assert np.allclose(found[:, known], (x[:3, known] @ precision) ** 2 / np.diag(precision))
