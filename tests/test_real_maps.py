import tarfile

import numpy as np
from scipy.stats import spearmanr

import astro_morphnet as morphnet


def test_a_map_of_pictures_finds_the_hubble_sequence(shared_data, tmp_path):
    with tarfile.open(shared_data / "images" / "efigi_jpeg.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    efigi = morphnet.read(shared_data / "images" / "efigi_jpeg.csv")
    efigi["image"] = [str(tmp_path / name) for name in efigi["file"]]
    rings = morphnet.extract(efigi["image", "T", "fold"], "rings")
    options = {"features": rings.colnames[3:-1], "backend": "som"}
    metrics = morphnet.cross_validate(rings, "T", folds="fold", **options).metrics
    assert metrics["rms"] <= 1.8
    assert metrics["untyped"] < 0.01
    assert 0.63 < metrics["coverage"] < 0.75
    placed = morphnet.classify(rings, morphnet.train(rings, None, **options))
    placed = placed[(placed["T"] <= 10) & ~placed["som_x"].mask]
    assert np.abs(spearmanr(placed["som_x"].tolist(), placed["T"].tolist())[0]) > 0.6
