"""The shipped image model, as users meet it."""

import subprocess
import sys
import tarfile

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from PIL import Image
from scipy.ndimage import gaussian_filter
from simulate_images import observe, sersic, spiral, star

import astro_morphnet as morphnet
from astro_morphnet.cli import main
from astro_morphnet.flags import MASKING, Flag


def classify(images, **options):
    column = np.empty(len(images), object)
    for row, image in enumerate(images):
        column[row] = image
    return morphnet.classify(Table({"image": column}), **options)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


@pytest.fixture(scope="module")
def galaxies():
    elliptical = sersic(flux=4e5, index=4, axis_ratio=0.8, radius=12)
    return [observe(light, psf=star()) for light in (elliptical, spiral(contrast=0.7))]


@pytest.fixture(scope="module")
def real(shared_data, tmp_path_factory):
    """Give a sample's table, with its first rows' images unpacked."""

    def unpack(name, rows):
        folder = tmp_path_factory.mktemp(name)
        table = morphnet.read(shared_data / "images" / f"{name}.csv")[:rows]
        wanted = set(table["file"])
        with tarfile.open(shared_data / "images" / f"{name}.tar.gz") as archive:
            members = [m for m in archive if m.name.removeprefix("./") in wanted]
            archive.extractall(folder, members, filter="data")
        table["image"] = [str(folder / file) for file in table["file"]]
        return table

    return unpack


def test_an_elliptical_is_early_and_a_spiral_late(galaxies):
    typed = classify(galaxies)
    assert typed.meta["MNMODEL"] == "image"
    assert typed["t_type"][0] < -2 < 3 < typed["t_type"][1]


def test_a_smooth_disc_is_not_taken_for_a_star():
    discs = [observe(sersic(flux=2e5, radius=r, axis_ratio=0.8), psf=star()) for r in (6, 10, 18)]
    assert not classify(discs)["t_type"].mask.any()


def test_noise_is_not_typed_even_when_resampling_has_smoothed_it():
    noise = np.random.default_rng(0).normal(size=(40, 96, 96))
    assert classify(gaussian_filter(noise, (0, 1, 1)))["t_type"].mask.all()


def test_a_bad_image_masks_its_own_row(galaxies, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"\xff\xd8\xff\xe0 and no more")
    cases = [
        (str(tmp_path / "broken.jpg"), Flag.UNREADABLE),
        (str(tmp_path / "absent.fits"), Flag.UNREADABLE),
        (np.zeros((64, 64)), Flag.BLANK),
        (np.full((64, 64), np.nan), MASKING),
        (observe(np.zeros((64, 64))), MASKING),
        (observe(star(64, flux=1e5)), Flag.NOT_A_GALAXY | Flag.UNRESOLVED),
        (observe(star(128, flux=1e6, fwhm=8)), Flag.NOT_A_GALAXY),
        (galaxies[0][78:83, 78:83], MASKING),
        (np.ones((1, 1)), MASKING),
    ]
    typed = classify([image for image, _ in cases] + galaxies)
    assert list(typed["t_type"].mask) == [True] * len(cases) + [False, False]
    for (_, expected), flags in zip(cases, typed["morph_flags"], strict=False):
        assert flags & expected
    assert np.allclose(typed["t_type"][-2:], classify(galaxies)["t_type"], atol=1e-4)


def test_a_photograph_or_a_cluster_is_never_clean():
    rng = np.random.default_rng(0)
    y, x = np.indices((128, 128)) - 63.5
    chessboard = 200 * (np.hypot(x, y) < 45) * (0.6 + 0.4 * ((x // 9 + y // 9) % 2))
    swarm = np.histogram2d(*rng.normal(0, 18, (2, 900)), 128, [(-64, 64)] * 2)[0]
    images = [chessboard + rng.uniform(5, 9, x.shape), 600 * gaussian_filter(swarm, 0.7)]
    flags = classify([image.clip(0, 255).astype("u1") for image in images])["morph_flags"]
    assert (flags & (MASKING | Flag.UNFAMILIAR)).all()


def test_real_stars_and_pictures_off_centre_are_not_clean(shared_data):
    folder = shared_data.parent / "cases" / "images"
    stars = morphnet.read(folder / "deep_field_stars.csv")[::3]
    stars["image"] = [str(folder / "deep_field_r.fits")] * len(stars)
    assert morphnet.classify(stars)["t_type"].mask.mean() >= 0.9
    assert morphnet.classify(folder / "PSF_HST.fits")["morph_flags"][0] & Flag.NOT_A_GALAXY
    for name in "m60.png", "ngc3504.png":
        assert morphnet.classify(folder / name)["morph_flags"][0] & Flag.OFF_CENTRE


def test_no_rows_give_the_same_columns(galaxies):
    table = Table({"image": np.array(galaxies)})
    assert morphnet.classify(table[:0]).dtype == morphnet.classify(table).dtype


def test_the_command_types_files_and_shows_a_gallery(galaxies, tmp_path):
    paths = [tmp_path / "spiral.fits", tmp_path / "elliptical.fits"]
    for path, image in zip(paths, galaxies[::-1], strict=True):
        fits.writeto(path, image)
    out, page = tmp_path / "typed.ecsv", tmp_path / "report.html"
    assert main(["classify", *map(str, paths), "-q", "-o", str(out), "--report", str(page)]) == 0
    assert np.allclose(morphnet.read(out)["t_type"], classify(galaxies)["t_type"][::-1], atol=1e-3)
    text = page.read_text(encoding="utf-8")
    assert text.count("data:image/jpeg") == 2
    assert text.index("elliptical.fits<") < text.index("spiral.fits<")


def test_typing_a_picture_imports_nothing_heavy(tmp_path):
    Image.fromarray((spiral() ** 0.5 * 8).clip(0, 255).astype("u1")).save(tmp_path / "a.png")
    code = (
        "import sys, astro_morphnet as m; assert not m.classify(sys.argv[1])['t_type'].mask[0];"
        "print(*{'keras', 'tensorflow', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    line = [sys.executable, "-c", code, tmp_path / "a.png"]
    assert subprocess.run(line, check=True, capture_output=True, text=True).stdout.strip() == ""


def test_real_stamps_that_it_has_not_seen(real):
    stamps = real("sdss_fits", None)
    metrics = morphnet.evaluate(None, stamps[stamps["T_efigi"].mask], "T_nair").metrics
    assert metrics["n"] > 20
    assert metrics["rms"] < 2


def test_it_recognises_its_training_galaxies(real):
    with pytest.warns(morphnet.MorphnetWarning, match="train"):
        result = morphnet.evaluate("image", real("efigi_jpeg", 40), "T")
    assert result.training_rows > 30


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p.rotate(37, Image.Resampling.BICUBIC),
        lambda p: p.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        lambda p: p.crop((-p.width, -p.height, 2 * p.width, 2 * p.height)),
        lambda p: p.reduce(2),
    ],
    ids=["turned", "flipped", "padded", "halved"],
)
def test_the_framing_of_a_picture_hardly_matters(zoo, change):
    pictures, types = zoo
    changed = classify([np.asarray(change(picture)) for picture in pictures])
    assert rms(changed["t_type"] - types) < 0.5


@pytest.fixture(scope="module")
def zoo(real):
    table = real("zoo_jpeg", 50)
    return [Image.open(path).convert("RGB") for path in table["image"]], morphnet.classify(table)[
        "t_type"
    ]
