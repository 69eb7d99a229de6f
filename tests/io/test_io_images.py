import gzip

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import QTable, Table
from astropy.wcs import WCS
from PIL import Image
from simulate_images import observe, sersic

import astro_morphnet as morphnet
from astro_morphnet import Flag
from astro_morphnet.errors import MorphnetWarning, NoInputsError, OptionError, ReadError
from astro_morphnet.features.image.source import ImageSource
from astro_morphnet.io import as_table
from astro_morphnet.plugin import Columns

GALAXY = np.rint(observe(sersic(41, radius=4, offset=(2, 5))))[:, 1:]
CUBE = np.stack([GALAXY * factor for factor in (1, 2, 3, 4, 5)])
RGB = np.random.default_rng(0).integers(1, 255, (20, 30, 3), np.uint8)


def load(table, columns=None, **options):
    return ImageSource(Columns(table, columns), **options).measure(lambda stamp: stamp)


def stamp_of(image, **options):
    (stamp,), _, notes = load(Table({"image": [image]}), **options)
    assert stamp is not None, notes
    return stamp


def sky_map(x, y, scale=0.4):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["RA---TAN", "DEC--TAN"], [150, -2]
    wcs.wcs.crpix, wcs.wcs.cdelt = [x + 1, y + 1], [-scale / 3600, scale / 3600]
    return wcs


def saved(path, *hdus):
    fits.HDUList(list(hdus)).writeto(path)
    return str(path)


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz", "a.fits.bz2"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "u2", "i4"])
def test_fits_types_and_packing(tmp_path, name, dtype):
    stamp = stamp_of(saved(tmp_path / name, fits.PrimaryHDU(GALAXY.astype(dtype))))
    assert stamp.linear and stamp.centre == (19.5, 20) and stamp.pixels.dtype == np.float32
    np.testing.assert_array_equal(stamp.pixels, GALAXY[None])


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_tile_compression(tmp_path, dtype):
    hdu = fits.CompImageHDU(GALAXY.astype(dtype))
    path = saved(tmp_path / "a.fits.fz", fits.PrimaryHDU(), hdu)
    assert morphnet.read(path)["image"][0] == path
    np.testing.assert_allclose(stamp_of(path).pixels[0], GALAXY, atol=2)


def test_blank_integers_are_bad(tmp_path):
    hdu = fits.PrimaryHDU(GALAXY.astype("i2"))
    hdu.data[3, 4] = hdu.header["BLANK"] = -32768
    bad = np.isnan(stamp_of(saved(tmp_path / "a.fits", hdu)).pixels[0])
    assert bad[3, 4] and bad.sum() == 1


def test_science_is_told_from_weight_and_mask(tmp_path):
    variance = np.full(GALAXY.shape, 4.0)
    variance[0, 0], variance[1, 1] = np.inf, 8
    hdus = [fits.ImageHDU(variance, name="VARIANCE"), fits.ImageHDU(GALAXY * 0, name="MASK")]
    path = saved(tmp_path / "a.fits", fits.PrimaryHDU(), *hdus, fits.ImageHDU(GALAXY))
    stamp = stamp_of(path)
    assert np.isnan(stamp.pixels[0, 0, 0]) and stamp.weight[1, 1] == stamp.weight[2, 2] / 2
    np.testing.assert_array_equal(stamp.pixels[0, 1:], GALAXY[1:])
    assert stamp_of(path, hdu="variance").pixels[0, 1, 1] == 8
    assert "Its images: 1 (VARIANCE)" in load(morphnet.read(path), hdu=7)[2][0]


@pytest.mark.parametrize(
    ("header", "bands", "planes"),
    [
        ({}, "ugriz", [1, 2, 3]),
        ({}, "zirgu", [3, 2, 1]),
        ({}, [0, 2, 4], [0, 2, 4]),
        ({"BANDS": "ugriz"}, None, [1, 2, 3]),
        ({"BANDS": "ugriz"}, "g,r,z", [1, 2, 4]),
        ({"BANDS": "ugriz"}, "i", [3]),
        ({"FILTERS": "z,i,r,g,u"}, None, [3, 2, 1]),
        ({f"BAND{n}": band for n, band in enumerate("zirgu")}, None, [3, 2, 1]),
        ({f"FILTER{n}": band for n, band in enumerate("zirgu", 1)}, None, [3, 2, 1]),
    ],
)
@pytest.mark.filterwarnings("ignore:In some images, the bands ., . were not used")
def test_bands_of_a_cube(tmp_path, header, bands, planes):
    path = saved(tmp_path / "a.fits", fits.PrimaryHDU(CUBE, fits.Header(header)))
    np.testing.assert_array_equal(stamp_of(path, bands=bands).pixels, CUBE[planes])


def test_unnamed_planes_are_not_guessed():
    _, flags, notes = load(Table({"image": [CUBE]}))
    assert flags[0] == Flag.UNREADABLE and "bands='ugriz'" in notes[0]


def test_a_band_in_each_hdu_or_with_a_unit(tmp_path):
    hdus = [fits.ImageHDU(plane, name=band) for plane, band in zip(CUBE[2::-1], "IRG", strict=True)]
    stamp = stamp_of(saved(tmp_path / "a.fits", fits.PrimaryHDU(), *hdus))
    np.testing.assert_array_equal(stamp.pixels, CUBE[:3])
    (stamp,), _, _ = load(QTable({"image": CUBE[None, :3] * u.uJy}))
    np.testing.assert_array_equal(stamp.pixels, CUBE[:3])


def test_bands_on_other_grids_are_aligned_or_refused(tmp_path):
    table = Table()
    for band, (dx, dy) in zip("gri", [(4, -3), (0, 0), (-2.5, 1)], strict=True):
        hdu = fits.PrimaryHDU(sersic(61, offset=(dx, dy)), sky_map(30 + dx, 30 + dy).to_header())
        table[f"image_{band}"] = [saved(tmp_path / f"{band}.fits", hdu)]
    (stamp,), _, _ = load(table)
    assert stamp.scale == pytest.approx(0.4)
    np.testing.assert_allclose(
        stamp.pixels[:, 10:20, 10:50] / stamp.pixels[1, 10:20, 10:50], 1, 0.01
    )
    assert (
        "one grid"
        in load(Table({"image_g": [GALAXY[1:]], "image_r": [GALAXY], "image_i": [GALAXY]}))[2][0]
    )


def test_pictures_and_their_arrays_agree(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    expected = np.moveaxis(RGB, 2, 0)[::-1, ::-1]
    for image in (tmp_path / "a.png", RGB, np.moveaxis(RGB, 2, 0), RGB / 255, RGB.astype(float)):
        stamp = stamp_of(image)
        assert not stamp.linear
        np.testing.assert_allclose(stamp.pixels, expected, atol=1e-3)


def test_picture_modes(tmp_path):
    grey, path = RGB[..., 0], tmp_path / "a.png"
    for image in (
        Image.fromarray(grey).convert("RGB"),
        Image.fromarray(grey).convert("P"),
        Image.fromarray(grey.astype("u2") * 257),
    ):
        image.save(path)
        np.testing.assert_allclose(stamp_of(path).pixels, grey[None, ::-1])
    Image.fromarray(np.dstack([RGB, (grey > 50) * np.uint8(255)])).save(path)
    np.testing.assert_array_equal(np.isnan(stamp_of(path).pixels[0]), grey[::-1] <= 50)
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "a.jpg", exif=turned)
    assert stamp_of(tmp_path / "a.jpg").pixels.shape == (3, 30, 20)


def test_masks_weights_and_psfs(tmp_path):
    mask = GALAXY > 500
    fits.writeto(tmp_path / "mask.fits", mask.astype("u1"))
    fits.writeto(tmp_path / "psf.fits", GALAXY)
    fits.writeto(tmp_path / "a.fits", GALAXY)
    (tmp_path / "t.csv").write_text("image,mask,psf,weight\na.fits,mask.fits,psf.fits,high\n")
    from_files = morphnet.read(tmp_path / "t.csv")
    assert from_files["weight"][0] == "high"
    assert load(from_files)[0][0].psf.sum() == pytest.approx(1)
    for table in (
        from_files,
        Table({"image": [GALAXY], "mask": [mask]}),
        Table({"image": [GALAXY], "weight": [~mask * 1e-50]}),
        Table({"image": np.ma.array([GALAXY], mask=[mask])}),
    ):
        np.testing.assert_array_equal(np.isnan(load(table)[0][0].pixels[0]), mask)


def test_stamps_are_cut_to_suit_each_galaxy(tmp_path):
    frame, wcs = np.zeros((1100, 1200)), sky_map(600, 500)
    frame[400:801, 500:901] = sersic(401, flux=2e7, radius=45)
    frame[80:121, 180:221] = sersic(41, radius=3)
    path = saved(tmp_path / "frame.fits", fits.PrimaryHDU(observe(frame), wcs.to_header()))
    at = wcs.pixel_to_world([700, 200, -50], [600, 100, 100])
    text = at.to_string("hmsdms", sep=":")
    for positions in (
        {"RA": at.ra.deg, "DEC": at.dec.deg},
        {"ra": at.ra.to("rad"), "dec": at.dec},
        {"RAJ2000": [t.split()[0] for t in text], "DEJ2000": [t.split()[1] for t in text]},
        {"coord": SkyCoord(at.galactic)},
    ):
        (large, small, _), flags, notes = load(Table({"image": [path] * 3, **positions}))
        assert list(flags) == [0, 0, Flag.UNREADABLE] and "off the image" in notes[0]
        assert small.pixels.shape == (1, 129, 129) and large.pixels.shape[1] > 500
        for stamp in large, small:
            row, column = np.unravel_index(stamp.pixels.argmax(), stamp.pixels.shape[1:])
            assert stamp.centre == pytest.approx((column, row), abs=0.01)
    table = Table({"image": [path], "col": [200], "row": [100]})
    (stamp,), _, _ = load(table, {"x": "col", "y": "row"}, size=33)
    assert stamp.centre == (16, 16) and stamp.pixels[0, 16, 16] == stamp.pixels.max()


def test_bad_images_cost_their_own_rows(tmp_path):
    good = saved(tmp_path / "good.fits", fits.PrimaryHDU(GALAXY))
    Image.fromarray(RGB).save(tmp_path / "whole.jpg")
    huge = fits.PrimaryHDU(GALAXY).header
    huge["NAXIS1"] = huge["NAXIS2"] = 30000
    contents = {
        "short.fits": (tmp_path / "good.fits").read_bytes()[:4000],
        "short.jpg": (tmp_path / "whole.jpg").read_bytes()[:-200],
        "empty.fits": b"",
        "page.png": b"<html>",
        "huge.fits.gz": gzip.compress(huge.tostring().encode()),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    Image.new("1", (5000, 5000)).save(tmp_path / "huge.png")
    fits.writeto(tmp_path / "flat.fits", GALAXY * 0)
    fits.writeto(tmp_path / "tiny.fits", GALAXY[:4, :4])
    names = ["absent.fits", *contents, "huge.png", "flat.fits", "tiny.fits"]
    stamps, flags, _ = load(as_table([*(tmp_path / name for name in names), good]))
    assert list(flags) == [Flag.UNREADABLE] * 5 + [Flag.OVERSIZED] * 2 + [
        Flag.BLANK,
        Flag.UNRESOLVED,
        0,
    ]
    assert [stamp is None for stamp in stamps] == [True] * 9 + [False]


def test_pixel_scale():
    table = Table({"image": [GALAXY], "pixel_scale": [100] * u.mas / u.pix})
    assert load(table)[0][0].scale == pytest.approx(0.1)
    assert load(table, pixel_scale=0.5)[0][0].scale == 0.5


@pytest.mark.parametrize("option", [{"bands": "gq"}, {"size": 2.5}, {"pixel_scale": -1}])
def test_bad_options(option):
    with pytest.raises(OptionError, match=next(iter(option))):
        load(Table({"image": [GALAXY]}), **option)


def test_a_number_is_no_image():
    with pytest.raises(NoInputsError, match="no images"):
        load(Table({"image": [3]}))


def test_reading_folders_and_lists(tmp_path):
    incidental = fits.table_to_hdu(Table({"a": [1]}))
    saved(tmp_path / "b.fits", fits.PrimaryHDU(GALAXY), incidental)
    Image.fromarray(RGB).save(tmp_path / "a.JPG")
    (tmp_path / "c.fits").write_bytes(b"damaged")
    (tmp_path / "._a.JPG").write_bytes(b"a Finder file")
    table = saved(tmp_path / "table.fits", fits.PrimaryHDU(), incidental, fits.ImageHDU(GALAXY))
    names = [str(tmp_path / name) for name in ("a.JPG", "b.fits", "c.fits")]
    with pytest.warns(MorphnetWarning, match="table.fits"):
        assert list(morphnet.read(tmp_path)["image"]) == names
    assert list(morphnet.read(names[::-1])["image"]) == names[::-1]
    assert list(morphnet.read([table, table])["a"]) == [1, 1]
    assert morphnet.read(names[1], table=0).colnames == ["a"]
    with pytest.raises(ReadError, match="table among images"):
        morphnet.read([*names, table])


def test_stacking_never_rounds_an_id(tmp_path):
    (tmp_path / "a.csv").write_text("id,z\n1237662226208063489,1\n")
    (tmp_path / "b.csv").write_text("id,z\n1.5,1\n")
    with pytest.raises(ReadError, match="lose digits"):
        morphnet.read([tmp_path / "a.csv", tmp_path / "b.csv"])


@pytest.mark.parametrize(("sky", "fill"), [(1000, 0), (1000, -9999), (0, 0), (0, -1e30)])
def test_fill_values_are_bad_pixels(sky, fill):
    image = sersic(41, radius=4) + np.random.default_rng(0).normal(sky, 5, (41, 41))
    assert np.isfinite(stamp_of(image).pixels).all()
    image[:, 23:25] = fill
    np.testing.assert_array_equal(np.isnan(stamp_of(image).pixels[0]), image == fill)


def test_negatives_are_inverted_but_white_margins_are_not():
    light = np.sqrt(sersic(41, radius=4))
    picture = (250 * light / light.max()).astype("u1")
    np.testing.assert_array_equal(stamp_of(255 - picture).pixels, stamp_of(picture).pixels)
    framed = np.pad(picture, 15, constant_values=255)
    np.testing.assert_array_equal(stamp_of(framed).pixels[0], framed[::-1])


def test_floats_are_pictures_only_at_256_levels():
    for picture in (np.moveaxis(RGB, 2, 0), RGB[..., 0]):
        stamp = stamp_of(picture / 255)
        assert not stamp.linear
        np.testing.assert_allclose(stamp.pixels, stamp_of(picture).pixels, atol=1e-3)
    assert stamp_of(np.dstack(CUBE[:3]).clip(0) * 1e-20).linear
    weight = RGB[..., 0] / 255
    (stamp,), _, _ = load(Table({"image": [GALAXY[:20, :30]], "weight": [weight]}))
    np.testing.assert_allclose(stamp.weight, weight / weight.max(), rtol=1e-5)
