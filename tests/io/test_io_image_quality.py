"""Whatever comes with an image's pixels is used, or named."""

import gzip
import warnings

import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import CCDData, InverseVariance, StdDevUncertainty, VarianceUncertainty
from astropy.table import Table
from PIL import Image
from simulate_images import observe, sersic, spiral, star

import astro_morphnet as morphnet
from astro_morphnet import Flag
from astro_morphnet.errors import MorphnetWarning
from astro_morphnet.features.image.source import ImageSource
from astro_morphnet.io.images import companions_among
from astro_morphnet.plugin import Columns

GALAXY = observe(sersic(61, radius=6), sky=0)
BAD = np.zeros(GALAXY.shape, bool)
BAD[5:9, 40:46] = True
SIGMA = np.where(BAD, np.inf, 3.0)
SIGMA[50] = 6


def row_of(**cells):
    table = Table()
    for name, cell in cells.items():
        table[name] = np.empty(1, object)
        table[name][0] = cell
    return table


def load(table, **options):
    return ImageSource(Columns(table), **options).measure(lambda stamp: stamp)


def stamp_of(image, **cells):
    (stamp,), _, notes = load(row_of(image=image, **cells))
    assert stamp is not None, notes
    return stamp


def bad_pixels(stamp):
    return np.isnan(stamp.pixels).any(axis=0)


@pytest.fixture
def save(tmp_path):
    def write(name, *arrays, kind=fits.ImageHDU):
        """Take (data, cards) for each HDU."""
        hdus = [kind(data, name=cards.get("EXTNAME")) for data, cards in arrays]
        for hdu, (_, cards) in zip(hdus, arrays, strict=True):
            hdu.header.update(cards)
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / name, output_verify="ignore")
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
@pytest.mark.parametrize(
    ("mask", "cards"),
    [
        (BAD.astype("u1"), {"EXTNAME": "MASK"}),
        (BAD.astype("i2") * 64, {"EXTNAME": "MASK"}),
        (BAD.astype("u2") * 40000, {"EXTNAME": "DQ"}),
        (BAD.astype("u4") + 4, {"EXTNAME": "DQ", "TELESCOP": "JWST"}),
        (BAD * np.int32(2) + 32, {"EXTNAME": "MASK", "MP_SAT": 1, "MP_DET": 5}),
        (BAD * np.int32(8) + 4, {"EXTNAME": "MASKBITS", "MBIT_2": "SATUR_G", "MBIT_3": "SATUR_R"}),
    ],
)
def test_masks_and_bit_fields(save, kind, mask, cards):
    path = save("a.fits", (GALAXY, {"EXTNAME": "SCI"}), (mask, cards), kind=kind)
    np.testing.assert_array_equal(bad_pixels(stamp_of(path)), BAD)
    apart = stamp_of(GALAXY, dq=save("b.fits", (mask, cards), kind=kind))
    np.testing.assert_array_equal(bad_pixels(apart), BAD)
    with fits.open(path) as hdus:
        np.testing.assert_array_equal(bad_pixels(stamp_of(hdus)), BAD)


def test_a_mask_of_good_pixels_or_of_another_shape_is_named(save):
    path = save("a.fits", (GALAXY, {}), ((~BAD).astype("u1"), {"EXTNAME": "MASK"}))
    with pytest.warns(MorphnetWarning, match="mostly 1"):
        np.testing.assert_array_equal(bad_pixels(stamp_of(path)), BAD)
    with pytest.warns(MorphnetWarning, match="MASK HDU has another shape"):
        stamp_of(save("b.fits", (GALAXY, {}), (BAD[1:].astype("u1"), {"EXTNAME": "MASK"})))


def test_each_band_has_its_own_mask(save):
    cube, masks = np.stack([GALAXY] * 3), np.stack([BAD, BAD & False, BAD.T])
    path = save("a.fits", (cube, {"BANDS": "gri"}), (masks.astype("u1"), {"EXTNAME": "DQ"}))
    apart = row_of(image_g=GALAXY, image_r=GALAXY, image_z=GALAXY, mask_g=BAD, mask_z=BAD.T)
    for stamp in stamp_of(path), stamp_of(cube, mask=masks), load(apart)[0][0]:
        np.testing.assert_array_equal(np.isnan(stamp.pixels), masks)
    assert (
        bad_pixels(stamp_of(save("b.fits", (cube, {}), (BAD * 1, {"EXTNAME": "DQ"})))).sum() == 24
    )


@pytest.mark.parametrize(
    ("column", "errors", "uncertainty"),
    [
        ("sigma", SIGMA, StdDevUncertainty),
        ("variance", SIGMA**2, VarianceUncertainty),
        ("ivar", SIGMA**-2, InverseVariance),
    ],
)
def test_every_kind_of_error_gives_the_same_weights(save, tmp_path, column, errors, uncertainty):
    ccd = CCDData(GALAXY, unit="adu", uncertainty=uncertainty(errors))
    ccd.write(tmp_path / "ccd.fits")
    for stamp in (
        stamp_of(ccd),
        stamp_of(tmp_path / "ccd.fits"),
        stamp_of(GALAXY, **{column: errors}),
        stamp_of(GALAXY, weight=save(f"m51_{column}.fits", (errors, {}))),
        stamp_of(save("a.fits", (GALAXY, {}), (errors, {"EXTNAME": column}))),
    ):
        np.testing.assert_allclose(stamp.weight, (3 / SIGMA) ** 2, rtol=1e-6)
        np.testing.assert_array_equal(bad_pixels(stamp), BAD)


def test_ccddata_keeps_its_mask_and_psf():
    stamp = stamp_of(CCDData(GALAXY, unit="adu", mask=BAD, psf=star(), meta={"filter": "F160W"}))
    np.testing.assert_array_equal(bad_pixels(stamp), BAD)
    np.testing.assert_allclose(stamp.psf, star() / star().sum(), atol=1e-7)
    assert (stamp.bands, stamp.wavelength) == (("f160w",), 1.6)


@pytest.mark.parametrize("cards", [{"SATURATE": 400.0}, {}])
def test_saturated_pixels_are_bad(save, cards):
    clipped = GALAXY if cards else np.minimum(GALAXY, 400)
    stamp = stamp_of(save("a.fits", (clipped, cards)))
    assert (GALAXY >= 400).sum() > 9
    np.testing.assert_array_equal(bad_pixels(stamp), GALAXY >= 400)
    assert not bad_pixels(stamp_of(np.kron(GALAXY, np.ones((3, 3))))).any()


def test_a_saturated_nucleus_is_flagged_and_is_no_hole():
    image = observe(sersic(flux=4e5, index=4, axis_ratio=0.8, radius=12), psf=star())
    typed = morphnet.classify(Table({"image": [image, np.minimum(image, image.max() / 2)]}))
    assert [bool(bits & Flag.BAD_PIXELS) for bits in typed["morph_flags"]] == [False, True]
    assert typed["t_type"][1] < 0


@pytest.mark.parametrize("change", [lambda a: a, np.rint, lambda a: a + 12])
def test_a_hole_of_zeros_is_bad_but_chance_zeros_are_not(change):
    image = change(GALAXY)
    assert not bad_pixels(stamp_of(image)).any()
    found = bad_pixels(stamp_of(np.where(BAD, 0, image)))
    assert found[BAD].all() and found.sum() < BAD.sum() + 5


@pytest.mark.parametrize(
    "cards", [{"OVERSAMP": 4}, {"PIXSCALE": 0.1}, {"PIXELSCL": 0.1}, {"PSF_SAMP": 0.25}]
)
@pytest.mark.parametrize("side", [100, 101])
def test_an_oversampled_psf_is_binned(save, cards, side):
    def gaussian(side, sigma):
        line = np.exp(-0.5 * ((np.arange(side) - (side - 1) / 2) / sigma) ** 2)
        return np.outer(line, line) / line.sum() ** 2

    image, fine = (GALAXY, {"PIXSCALE": 0.4}), gaussian(side, 8)
    inside = stamp_of(save("a.fits", image, (fine, {"EXTNAME": "PSF", **cards})))
    apart = stamp_of(save("b.fits", image), psf=save("psf.fits", (fine, cards)))
    for psf in inside.psf, apart.psf:
        np.testing.assert_allclose(psf, gaussian(len(psf), np.sqrt(4 + 1 / 12)), atol=2e-4)


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_a_panstarrs_stack_is_made_linear(save, kind):
    cards = {"BSOFTEN": 3.0, "BOFFSET": 1.5}
    asinh = 2.5 / np.log(10) * np.arcsinh((GALAXY - 1.5) / 6)
    stored = np.where(BAD, 32767, np.rint((asinh - 2) / 2e-4)).astype("i2")
    scaling = {"BSCALE": 2e-4, "BZERO": 2.0, "BLANK": 32767}
    path = save("a.fits", (stored, cards), kind=kind)
    with fits.open(path, "update", disable_image_compression=True) as hdus:
        hdus[1].header.update(scaling)
    np.testing.assert_allclose(stamp_of(path).pixels[0], np.where(BAD, np.nan, GALAXY), 1e-3, 1e-2)
    np.testing.assert_array_equal(stamp_of(save("b.fits", (GALAXY, cards))).pixels[0], GALAXY)


@pytest.fixture(scope="module")
def picture():
    bands = [observe(spiral() * tint, sky=5, seed=seed) for seed, tint in enumerate((1.2, 1, 0.7))]
    stretched = np.arcsinh(np.dstack(bands) / 20)
    return (250 * stretched / stretched.max()).clip(0).astype("u1")


def test_rgba_cubes(save, picture):
    alpha = np.full(picture.shape[:2], 255, "u1")
    alpha[:3] = 0
    rgba = np.dstack([picture, alpha])
    expected = stamp_of(rgba)
    stamp = stamp_of(save("a.fits", (np.moveaxis(rgba, 2, 0)[:, ::-1], {})))
    assert not stamp.linear and bad_pixels(stamp).sum() == 3 * picture.shape[1]
    np.testing.assert_array_equal(stamp.pixels, expected.pixels)


@pytest.mark.parametrize("divisor", [1, 255])
def test_pictures_as_floats(save, picture, divisor):
    resampled = (picture[1:] / 3 + picture[:-1] * (2 / 3)) / divisor
    first = np.moveaxis(resampled, 2, 0)
    for image in resampled, first, save("a.fits", (first[:, ::-1], {})):
        with pytest.warns(MorphnetWarning, match="linear=True"):
            stamp = stamp_of(image)
        assert not stamp.linear
        np.testing.assert_allclose(stamp.pixels, first[::-1, ::-1] * divisor, 1e-5)
    assert load(row_of(image=first), linear=True)[0][0].linear
    assert not load(row_of(image=picture[..., 0] / 9), linear=False)[0][0].linear


@pytest.mark.filterwarnings("ignore:In some images, the numbers were taken for linear")
def test_linear_images_in_a_pictures_range_stay_linear():
    light = spiral() / spiral().max()
    counts = np.random.default_rng(0).poisson(200 * light + 2)
    noisy, rng = observe(spiral()), np.random.default_rng(0)
    tight = 100 * np.exp(-np.hypot(*np.mgrid[-24:24, -24:24]) / 5)
    for sky in 0, 5:
        cube = tight + rng.normal(sky, 0.3, (3, 48, 48))
        assert stamp_of(cube).linear and stamp_of(cube[0]).linear
    for image in light, 200 * light, counts, (noisy - noisy.min()) / np.ptp(noisy), GALAXY / 5:
        assert stamp_of(image).linear


def test_tiff(tmp_path, picture):
    Image.fromarray(picture).save(tmp_path / "a.tif")
    Image.fromarray(GALAXY[::-1]).save(tmp_path / "b.tiff")
    np.testing.assert_array_equal(stamp_of(tmp_path / "a.tif").pixels, stamp_of(picture).pixels)
    stamp = stamp_of(tmp_path / "b.tiff")
    assert stamp.linear and np.array_equal(stamp.pixels[0], GALAXY)


def test_every_band_column_is_used_or_named():
    bands = {f"image_{band}": GALAXY * (at + 1) for at, band in enumerate("zgr")}
    (stamp,), _, _ = load(row_of(**bands))
    assert stamp.bands == ("g", "r", "z") and np.array_equal(stamp.pixels[2], GALAXY)
    with pytest.warns(MorphnetWarning, match="bands z were not used"):
        load(row_of(**bands, image_i=GALAXY))
    hubble = row_of(image_F160W=GALAXY, image_F814W=GALAXY, image_F435W=GALAXY)
    assert load(hubble)[0][0].bands == ("f435w", "f814w", "f160w")
    with pytest.warns(MorphnetWarning, match="image_halpha are not used"):
        ImageSource(Columns(row_of(**bands, image_halpha=GALAXY))).check()
    assert "only band is r" in load(row_of(image_r=GALAXY), bands="g")[2][0]


def test_maps_are_not_galaxies(save, tmp_path):
    maps = {"g1sigma.fits": "sigma", "g1.weight.fits": "weight", "PSF_HST.fits": "psf"}
    for name in [*maps, "g1.fits", "g2_psfmatched.fits", "g3_masked.fits"]:
        save(name, (GALAXY, {}))
    save("g4_dq.fits", (GALAXY, {}), (BAD * 1, {"EXTNAME": "DQ"}))
    found = companions_among(list(tmp_path.iterdir()))
    assert {path.name: kind for path, kind in found.items()} == maps
    assert load(row_of(image=save("a.fits", (SIGMA, {"EXTNAME": "ERR"}))))[1] == Flag.NOT_A_GALAXY


def test_only_what_the_headers_declare_is_unpacked(tmp_path):
    fits.writeto(tmp_path / "a.fits", GALAXY)
    image, huge = (tmp_path / "a.fits").read_bytes(), fits.ImageHDU(np.zeros(1)).header
    huge["NAXIS1"] = 2**30
    zeros = gzip.compress(bytes(2**24)) * 200
    for name, start, flag in [
        ("padded", image, 0),
        ("declared", image + huge.tostring().encode(), Flag.OVERSIZED),
        ("endless", image[:80], Flag.UNREADABLE),
    ]:
        (tmp_path / name).write_bytes(gzip.compress(start) + zeros)
        assert load(row_of(image=tmp_path / name))[1] == flag


def test_threads_leave_the_warning_filters_alone(save):
    paths = [
        save(f"{at}.fits", (GALAXY, {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN"}))
        for at in range(40)
    ]
    before = list(warnings.filters)
    morphnet.classify(paths * 8, scheduler="threads")
    assert warnings.filters == before
