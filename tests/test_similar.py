import tarfile

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table
from PIL import Image
from samples import images
from scipy import ndimage
from scipy.spatial import distance

import astro_morphnet as morphnet
from astro_morphnet import ColumnError, MorphnetWarning, OptionError, PluginError, embedding
from astro_morphnet.cli import main


@pytest.fixture(scope="module")
def embedded():
    """Ellipticals and spirals by turns."""
    table = images(40)
    table["name"], table["kind"] = [f"G{row}" for row in range(40)], ["smooth", "spiral"] * 20
    return morphnet.extract(table, "embedding")


def test_the_projection_suits_the_shipped_network():
    """If not, run recipes/embedding.py."""
    with np.load(embedding.PROJECTION) as stored:
        assert stored["network"] == embedding.checksum(morphnet.load_model("image"))


def test_it_is_a_short_unit_vector(embedded):
    assert embedded["embedding"].shape == (40, 32)
    assert np.allclose(np.linalg.norm(embedded["embedding"], axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("row", [1, 2])
def test_a_turned_and_enlarged_picture_finds_its_galaxy(embedded, row):
    turned = ndimage.rotate(np.array(embedded["image"][row]).T, 35, reshape=False, mode="reflect")
    found = morphnet.similar(embedded, 50 * ndimage.zoom(turned, 1.5), n=5)
    assert row in found["morph_row"] and found["morph_similarity"][0] > 0.9
    assert set(found["kind"]) == {embedded["kind"][row]}


def test_the_order_is_that_of_the_cosines_without_blanks_or_the_row_itself():
    vectors = np.random.default_rng(0).normal(size=(300, 8))
    table = Table({"id": 2**62 + np.arange(300), "embedding": np.ma.array(vectors, mask=False)})
    expected = np.argsort(distance.cdist(vectors[[7]], vectors, "cosine")[0])[1:]
    table["embedding"][expected[0]] = np.ma.masked
    found = morphnet.similar(table, 7)
    assert (found["id"] - 2**62).tolist() == found["morph_row"].tolist() == list(expected[1:11])
    assert morphnet.similar(table, table[7], n=999)["morph_row"].tolist() == list(expected[1:])
    frame = pd.DataFrame({"embedding": list(vectors)})
    assert morphnet.similar(frame, 7)["morph_row"].tolist() == list(expected[:10])
    assert table.colnames == ["id", "embedding"] and not table.meta
    for row, n in (300, 1), (-1, 1), (2.5, 1), (0, 0), (expected[0], 1):
        with pytest.raises(OptionError):
            morphnet.similar(table, row, n)


def test_images_are_measured_if_need_be(embedded):
    stored = morphnet.similar(embedded[:8], 3, n=4)
    fresh = morphnet.similar(Table({"cut": embedded["image"][:8]}), 3, 4, columns={"image": "cut"})
    assert fresh["morph_row"].tolist() == stored["morph_row"].tolist()
    with pytest.raises(OptionError, match="no embedding: no signal"):
        morphnet.similar(embedded, np.zeros((50, 50)))


def test_the_command_shows_a_gallery_after_the_picture_asked_for(embedded, tmp_path, capsys):
    (folder := tmp_path / "stamps").mkdir()
    for name, pixels in embedded[:8].iterrows("name", "image"):
        fits.writeto(folder / f"{name}.fits", np.array(pixels))
    stretched = 45 * np.arcsinh((embedded["image"][3] - 100).clip(0) / 15)
    Image.fromarray(stretched.clip(0, 255).astype(np.uint8)).save(picture := tmp_path / "mine.png")
    page = tmp_path / "gallery.html"
    assert main(["similar", str(folder), "--row", str(picture), "-n3", "--report", str(page)]) == 0
    assert "Look-alikes (of mine.png)" in capsys.readouterr().out
    first, *others = page.read_text().split("<figcaption>")[1:]
    assert first.startswith("mine.png<br>asked for")
    assert [int(tile[1]) % 2 for tile in others] == [1, 1, 1]


@pytest.mark.parametrize("suffix", ["fits", "ecsv", "parquet"])
def test_a_saved_column_serves_without_its_images(embedded, tmp_path, suffix):
    morphnet.write(embedded["kind", "embedding"], path := tmp_path / f"saved.{suffix}")
    assert morphnet.similar(path, embedded[5], n=1)["morph_row"][0] == 5
    model = morphnet.train(path, "kind", features="embedding", backend="linear", scheme="unordered")
    assert model.predict(images(6))["morph_class"].tolist() == ["smooth", "spiral"] * 3


def test_maps_and_outliers_take_it(embedded):
    table = embedded["kind", "embedding"]
    som = morphnet.train(table, None, features="embedding", backend="som", shape=(4, 4))
    cells = morphnet.classify(table, som)["som_x", "som_y"].as_array().tolist()
    assert not set(cells[::2]) & set(cells[1::2])
    spirals = morphnet.train(table[1::2], None, features="embedding", backend="pca", components=4)
    scores = spirals.predict(table)["outlier_score"].filled()
    assert np.median(scores[::2]) > scores[1::2].max()


def test_another_networks_embedding_is_never_taken_for_ours(embedded, monkeypatch):
    model = morphnet.train(embedded, None, features="embedding", backend="pca")
    other = {name: -array for name, array in embedding._projection().items() if name != "network"}
    monkeypatch.setattr(embedding, "_projection", lambda: other)
    with pytest.raises(PluginError, match="train it again"):
        model.predict(images(2))
    with pytest.raises(ColumnError, match="not marked as this network's"):
        morphnet.train(embedded["kind", "embedding"], None, features="embedding", backend="pca")
    with pytest.raises(ColumnError, match="Extract it again"):
        morphnet.similar(embedded, np.array(embedded["image"][0]))
    with pytest.warns(MorphnetWarning, match="measured afresh"):
        morphnet.train(embedded, None, features="embedding", backend="pca")


def test_real_look_alikes_share_their_class(shared_data, tmp_path):
    table = morphnet.read(shared_data / "images" / "decals_jpeg.csv")
    table = table[table["fold"] == 3]  # which the network never saw
    with tarfile.open(shared_data / "images" / "decals_jpeg.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    table["image"] = [str(tmp_path / file) for file in table["file"]]
    table = morphnet.extract(table, "embedding")["class", "embedding"]
    shared = [morphnet.similar(table, row, 5)["class"] == row["class"] for row in table]
    assert np.mean(shared) > 0.55
