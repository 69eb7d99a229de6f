"""Cutouts and spectra."""

from io import BytesIO
from pathlib import Path

import astropy.units as u
import numpy as np
import pytest
from archives import PAGE, Reply
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from astroquery.hips2fits import hips2fitsClass
from astroquery.sdss import SDSSClass
from PIL import Image

import astro_morphnet as morphnet
from astro_morphnet.errors import FetchError
from astro_morphnet.fetchers import spectra
from astro_morphnet.flags import MASKING

SMALL = {"band": "r", "size": 10}


def geometry(path):
    header = fits.getheader(path)
    return header["NAXIS1"], round(header["CDELT2"] * 3600, 3)


def test_a_cutout_is_a_cube_from_blue_to_red(fetch, server):
    found = fetch("cutouts", Table({"ra": [10, 10, np.nan, 10], "dec": [1, -60, 1, 1]}))
    path = Path(found["image"][0])
    assert found["image"].tolist() == [str(path), None, None, str(path)]
    assert list(Path("cutouts").absolute().iterdir()) == [path]
    assert [each.form["hips"] for each in server.requests] == [
        f"CDS/P/SDSS9/{b}" for b in "gri" * 2
    ]
    assert (geometry(path), fits.getval(path, "BANDS")) == ((256, 0.396), "gri")
    peaks = fits.getdata(path).max(axis=(1, 2))
    np.testing.assert_allclose(peaks / peaks[0], np.array([*b"gri"]) / ord("g"), rtol=0.02)
    assert found.colnames == ["ra", "dec", "image"]


def test_another_survey_or_band_is_another_file(fetch, server, places):
    choices = [{"band": "r"}, {"survey": "legacy", "band": "z,g"}, {"survey": "CDS/P/DSS2/red"}]
    paths = [fetch("cutouts", places[:1], size=10, **choice)["image"][0] for choice in choices]
    assert [fits.getdata(path).shape for path in paths] == [(25, 25), (2, 25, 25), (25, 25)]
    assert [each.form["hips"][-8:] for each in server.requests[1:]] == [
        *("s/DR10/g", "s/DR10/z", "DSS2/red")
    ]


def test_the_field_follows_the_galaxy_or_the_user(fetch, places):
    def sizes(targets, **options):
        return list(map(geometry, fetch("cutouts", targets, band="r", **options)["image"]))

    assert sizes(["Gal A", "Barnard's Gal"]) == [(256, 0.396), (512, 1.172)]
    places["petroR90_r"] = [5, 26.4, -9999]
    assert sizes(places) == [(256, 0.396), (400, 0.396), (256, 0.396)]
    places["field"] = MaskedColumn([0.5, 1, 2], mask=[0, 0, 1], unit="arcmin")
    for size in "field", places["field"], [30, 60, np.nan]:
        assert sizes(places, size=size, scale=1) == [(30, 1), (60, 1), (101, 1)]
    assert sizes(places, size=1 * u.arcmin, scale=[1, 2, 3]) == [(60, 1), (30, 2), (20, 3)]


def test_no_text_of_the_users_reaches_a_file_name(fetch, places, tmp_path):
    places["name"] = "../../outside"
    found = fetch("cutouts", places, survey="../../outside", size=10, folder="a/b")
    files = {str(path) for path in tmp_path.rglob("*") if path.is_file()}
    assert files == set(found["image"])
    assert {Path(path).parent for path in files} == {Path("a/b").absolute()}


@pytest.mark.parametrize("fault", [Reply(PAGE), Reply(b"{}", 404), Reply(b"x" * 99, fault="cut")])
def test_one_failed_file_masks_one_row_and_is_all_that_is_repeated(fetch, server, places, fault):
    server.script = [None, fault]
    with pytest.warns(morphnet.MorphnetWarning, match=r"1 of 3 files failed.*hips2fits"):
        found = fetch("cutouts", places, retries=0, **SMALL)
    assert found["image"].mask.tolist() == [False, True, False]
    assert len(list(Path("cutouts").iterdir())) == 2
    assert all(fetch("cutouts", places, **SMALL)["image"])
    assert len(server.requests) == 4


def test_an_interrupted_download_resumes_and_a_damaged_file_is_replaced(fetch, server, places):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch("cutouts", places, progress=interrupt, **SMALL)
    damaged = min(Path("cutouts").iterdir())
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:4000])
    fetch("cutouts", places, **SMALL)
    assert (len(server.requests), damaged.read_bytes()) == (4, whole)


def test_a_service_that_is_down_is_given_up(fetch, server):
    server.script = [None, *[Reply(PAGE, 503)] * 11]
    with pytest.raises(FetchError, match=r"hips2fits.*503"):
        fetch("cutouts", server.sky["ra", "dec"], retries=0, **SMALL)
    assert len(server.requests) == 11


def test_spectra(fetch, server):
    file = BytesIO()
    fits.HDUList([fits.PrimaryHDU(), fits.BinTableHDU(), fits.BinTableHDU()]).writeto(file)
    server.files = {"spec-0266-51630-0001.fits": file.getvalue()}
    server.files["spec-0270-51630-0005.fits"] = file.getvalue()[:2880]
    with pytest.warns(morphnet.MorphnetWarning, match=r"2 of 3 files failed.*SDSS.*404"):
        found = fetch("sdss-spectra", server.sky["objID"][:5])
    path = Path("sdss-dr17-spectra/spec-0266-51630-0001.fits").absolute()
    assert found["spectrum"].tolist() == [str(path), None, None, None, None]
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], file.getvalue())
    assert server.requests[1].path == f"/sas/dr17/sdss/spectro/redux/26/spectra/0266/{path.name}"


def test_cutouts_are_typed_as_they_come(fetch):
    found = fetch("cutouts", ["Gal A", "Nobody"])
    typed = morphnet.classify(found)
    assert typed.meta["MNMODEL"] == "image"
    flags = typed["morph_flags"]
    assert (flags & MASKING).tolist() == [0, morphnet.Flag.UNREADABLE]


def test_spectra_are_typed_as_they_come(fetch, server, places, shared_data):
    path = shared_data / "formats" / "spectra" / "spec-0268-51633-0596.fits"
    server.files = {path.name: path.read_bytes()}
    server.sky["plate"][0], server.sky["mjd"][0], server.sky["fiberID"][0] = 268, 51633, 596
    found = fetch("sdss-spectra", places[:2])
    typed = morphnet.classify(found)
    assert typed.meta["MNMODEL"] == "spectrum"
    flags = typed["morph_flags"]
    assert (flags & MASKING).tolist() == [0, morphnet.Flag.UNREADABLE]


@pytest.mark.parametrize("run2d", ["26", "v5_13_2"])
@pytest.mark.parametrize("release", [12, 16, 17, 18])
def test_a_spectrums_address_is_astroquerys(release, run2d):
    match = Table(rows=[(run2d, 266, 51630, 3)], names=("run2d", "plate", "mjd", "fiberID"))
    (file,) = SDSSClass().get_spectra_async(matches=match, data_release=release)
    assert spectra._address(release, *match[0]) == file._target


def test_a_cutouts_request_is_astroquerys(fetch, server, places):
    fetch("cutouts", places[:1], band="r", size=36, scale=1)
    where = {"ra": 10 * u.deg, "dec": 1 * u.deg, "fov": 36 * u.arcsec, "projection": "TAN"}
    theirs = hips2fitsClass().query(
        hips="CDS/P/SDSS9/r", width=36, height=36, get_query_payload=True, **where
    )
    ours = server.requests[0].form
    assert len(ours) == 9
    assert ours == {key: str(theirs[key]) for key in ours}


def as_counts(image):
    return image * 200


def as_asinh(image):
    return 1.0857362 * np.arcsinh(as_counts(image) / (2 * 60))


@pytest.mark.parametrize("scaled", ["ri", "gri", "g"])
def test_pan_starrs_planes_are_made_linear_whichever_are_asinh(fetch, server, places, scaled):
    def cutout(folder, asinh):
        for band in "gri":
            server.surveys[f"CDS/P/PanSTARRS/DR1/{band}"] = as_asinh if band in asinh else as_counts
        return fits.getdata(fetch("cutouts", places[:1], survey="panstarrs", folder=folder)[0][-1])

    linear = cutout("linear", "")
    np.testing.assert_allclose(cutout("scaled", scaled), linear, rtol=1e-3, atol=1e-3)
    # The mock's noise is 0.3, and its peak is the band's code.
    np.testing.assert_allclose(linear.max(axis=(1, 2)), np.array([*b"gri"]) / 0.3, rtol=0.12)


def test_a_pan_starrs_plane_by_its_id_is_linear_too(fetch, server, places):
    server.surveys["CDS/P/PanSTARRS/DR1/r"] = as_asinh
    ways = {"survey": "CDS/P/PanSTARRS/DR1/r"}, {"survey": "panstarrs", "band": "r"}
    by_id, by_name = (fits.getdata(fetch("cutouts", places[:1], **way)[0][-1]) for way in ways)
    np.testing.assert_array_equal(by_id, by_name)
    assert by_id.max() > 300


@pytest.mark.parametrize("blank", [np.nan, 0])
def test_a_blank_band_does_not_cost_the_others(fetch, server, places, blank):
    server.surveys["CDS/P/DESI-Legacy-Surveys/DR10/r"] = lambda image: image * blank
    for _ in "fresh", "from the folder":
        with pytest.warns(morphnet.MorphnetWarning, match="1 of the cutouts lack some of.*'grz'"):
            found = fetch("cutouts", places[:1], survey="legacy")
    path = found["image"][0]
    assert (fits.getdata(path).shape, fits.getval(path, "BANDS")) == ((2, 256, 256), "gz")
    assert not morphnet.classify(found, bands="g")["morph_flags"][0] & MASKING


def as_colour(image):
    """Red, green, blue and opacity. Beyond the survey it is white, and transparent."""
    shades = [np.arcsinh(np.nan_to_num(image, nan=1e6) * gain) * 40 + 15 for gain in (1.3, 1, 0.6)]
    return np.clip([*shades, np.isfinite(image) * 255], 0, 255).astype(np.uint8)


def test_a_colour_survey_keeps_its_colours(fetch, server):
    server.surveys["CDS/P/SDSS9/color"] = as_colour
    found = fetch("cutouts", Table({"ra": [10, 10], "dec": [1, -60]}), survey="CDS/P/SDSS9/color")
    assert found["image"].mask.tolist() == [False, True]
    cube = fits.getdata(found["image"][0])
    assert (cube.shape, cube.dtype) == ((4, 256, 256), np.uint8)
    np.testing.assert_array_equal(
        cube, fits.getdata(BytesIO(server.answer(server.requests[0]).body))
    )
    Image.fromarray(np.moveaxis(cube[:3, ::-1], 0, -1)).save("picture.png")
    typed = morphnet.classify(Table({"image": [found["image"][0], "picture.png"]}))
    assert typed["t_type"][0] == pytest.approx(typed["t_type"][1], abs=0.05)
