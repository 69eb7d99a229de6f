"""A table's sky positions, as images use them."""

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.table import Column, Table
from astropy.wcs import WCS

import astro_morphnet as morphnet
from astro_morphnet import Flag
from astro_morphnet.errors import ColumnError, MorphnetWarning
from astro_morphnet.features.image.source import ImageSource
from astro_morphnet.io.images.plane import Plane
from astro_morphnet.plugin import Columns, Positions


@pytest.mark.parametrize(
    ("axes", "system"),
    [
        (("RA---TAN", "DEC--TAN"), "ICRS"),
        (("DEC--TAN", "RA---TAN"), "ICRS"),
        (("RA---TAN", "DEC--TAN"), "FK4"),
        (("GLON-TAN", "GLAT-TAN"), ""),
    ],
)
def test_a_position_lands_where_astropy_puts_it(axes, system):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.radesys = axes, system
    wcs.wcs.crval, wcs.wcs.cdelt = (40, 20), (-1e-4, 1e-4)
    place = SkyCoord(wcs.pixel_to_world(30, 70)).icrs
    plane = Plane.of(np.ones((9, 9)), header=wcs.to_header())
    assert plane.pixel_at(place.ra.deg, place.dec.deg) == pytest.approx((30, 70), abs=0.01)


def test_a_rows_position_does_not_depend_on_how_many_are_bad():
    table = Table({"ra": ["06:39:57.6", "", "25:00:00", "x"], "dec": np.ones(4)})
    positions = Positions(Columns(table))
    assert (positions.at(0), positions.at(1)) == (pytest.approx((99.99, 1)), None)
    with pytest.raises(ValueError, match="cannot be read"):
        positions.at(2)


PLACE = SkyCoord([187.7, 10.2], [-0.4, 41.3], unit="deg")
RA, DEC = PLACE.ra.deg, PLACE.dec.deg
TEXT = PLACE.to_string("hmsdms", sep=":", precision=4)


@pytest.mark.parametrize(
    "columns",
    [
        *({ra: RA, dec: DEC} for ra, dec in [("raMean", "decMean"), ("coord_ra", "coord_dec")]),
        {"TARGET_RA": RA, "TARGET_DEC": DEC, "PLATE_RA": RA + 1, "PLATE_DEC": DEC},
        {"e_RAdeg": [1, 1], "e_DEdeg": [1, 1], "RA_gal": RA, "DE_gal": DEC},
        {"pmra": [1, 1], "pmdec": [1, 1], "ALPHAWIN_J2000": RA, "DELTAWIN_J2000": DEC},
        {"ra_1": [RA[0], np.nan], "dec_1": [DEC[0], np.nan], "ra_2": RA, "dec_2": DEC},
        {"ra_hours": RA / 15, "dec_deg": DEC},
        {"ra_rad": PLACE.ra.rad, "dec_rad": PLACE.dec.rad},
        {"RA_hms": [t.split()[0] for t in TEXT], "DEC_dms": [t.split()[1] for t in TEXT]},
        {"RAB1950": PLACE.fk4.ra.deg, "DEB1950": PLACE.fk4.dec.deg},
        *(
            {lon: PLACE.galactic.l.deg, lat: PLACE.galactic.b.deg}
            for lon, lat in [("l", "b"), ("GLON", "GLAT"), ("at.l", "at.b"), ("gal_l", "gal_b")]
        ),
        {"SGL": PLACE.supergalactic.sgl.deg, "SGB": PLACE.supergalactic.sgb.deg},
        {"coords": TEXT},
        {"where": PLACE.fk5},
        {
            "a": Column(RA, meta={"ucd": "pos.eq.ra;meta.main"}),
            "d": Column(DEC, meta={"ucd": "pos.eq.dec;meta.main"}),
        },
        {"RAh": [12, 0], "RAm": [30, 40], "RAs": [48.0, 48.0]}
        | {"DE-": ["-", "+"], "DEd": [0, 41], "DEm": [24, 18], "DEs": [0, 0]},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_positions_under_any_name(columns):
    positions = Positions(Columns(Table(columns)))
    assert positions.found
    np.testing.assert_allclose(positions.degrees(), [RA, DEC], atol=1e-5)


def test_what_is_no_position_of_the_galaxy():
    for names in ("L", "B"), ("ra_err", "dec_err"), ("cluster_ra", "cluster_dec"), ("dra", "ddec"):
        assert not Positions(Columns(Table(dict.fromkeys(names, RA)))).found
    table = Table({"ra_1": RA, "dec_1": DEC, "ra_2": RA + 1, "dec_2": DEC})
    with pytest.raises(ColumnError, match="different positions"):
        Positions(Columns(table)).degrees()


def stamps(table, columns=None, **options):
    source = ImageSource(Columns(table, columns), **options)
    source.check()
    return source.measure(lambda stamp: stamp)


def place_of(stamp):
    return tuple(np.add(stamp.origin, stamp.centre))


def saved(path, side):
    fits.writeto(path, np.random.default_rng(0).normal(size=(side, side)))
    return str(path)


@pytest.mark.parametrize(
    ("x", "y", "first"),
    [
        ("x", "y", 0),
        ("xcentroid", "ycentroid", 0),
        ("X_IMAGE", "Y_IMAGE", 1),
        ("XCENTER", "YCENTER", 1),
    ],
)
def test_pixels_count_from_0_or_1(tmp_path, x, y, first):
    table = Table({"image": [saved(tmp_path / "a.fits", 600)] * 3, x: [90, 400, 900], y: [50] * 3})
    for columns in None, {"x": x, "y": y}:
        found, flags, _ = stamps(table, columns)
        assert place_of(found[1]) == (400 - first, 50 - first) and found[1].positioned
        assert list(flags) == [0, 0, Flag.UNREADABLE]


def test_pixels_in_a_parent_frame_do_not_move_a_cutouts_galaxy(tmp_path):
    paths = [saved(tmp_path / f"{at}.fits", 41) for at in range(3)]
    table = Table({"image": paths, "X_IMAGE": [900, 700, 500], "Y_IMAGE": [9, 9, 9]})
    with pytest.warns(MorphnetWarning, match="off the cutout"):
        assert [place_of(stamp) for stamp in stamps(table)[0]] == [(20, 20)] * 3
    table["X_IMAGE"][2] = 5
    with pytest.raises(ColumnError, match="centred=True"):
        stamps(table)
    assert place_of(stamps(table, centred=True)[0][2]) == (20, 20)


def test_a_pictures_rows_are_not_guessed():
    table = Table({"image": [np.eye(60, dtype="u1")], "x": [10], "y": [10]})
    assert "top or the bottom" in stamps(table)[2][0]
    assert place_of(stamps(table, {"x": "x", "y": "y"})[0][0]) == (10, 10)


@pytest.mark.parametrize("side", [100, 600])
@pytest.mark.parametrize("names", [("ra", "dec"), ("east", "north")])
def test_many_rows_on_one_image_need_positions(tmp_path, side, names):
    table = Table({"image": [saved(tmp_path / "a.fits", side)] * 2, names[0]: RA, names[1]: DEC})
    with pytest.raises(ColumnError, match="2 rows name"):
        morphnet.classify(table)
    assert len(stamps(table, centred=True)[0]) == 2


def test_rows_that_share_a_frame_are_found_in_any_chunks(tmp_path):
    frame = saved(tmp_path / "frame.fits", 600)
    paths = [frame, *(str(tmp_path / f"{at}.fits") for at in range(300)), frame]
    with pytest.raises(ColumnError, match="2 rows name"):
        morphnet.extract(Table({"image": paths}), "morphometry")


def test_copies_of_a_cutouts_row_are_harmless(tmp_path):
    assert not stamps(Table({"image": [saved(tmp_path / "a.fits", 60)] * 2}))[1].any()
    with pytest.raises(ColumnError, match="one image"):
        stamps(Table({"image": [np.eye(600)] * 2}))


def test_a_position_on_any_chip(tmp_path):
    hdus, rng = [fits.PrimaryHDU()], np.random.default_rng(0)
    for version, (ra, dec) in enumerate(zip(RA, DEC, strict=True), start=1):
        wcs = WCS(naxis=2)
        wcs.wcs.ctype, wcs.wcs.crval = ("RA---TAN", "DEC--TAN"), (ra, dec)
        wcs.wcs.crpix, wcs.wcs.cdelt = (10 * version, 21), (-1e-4, 1e-4)
        hdus.append(fits.ImageHDU(rng.normal(size=(50, 50)), wcs.to_header(), "SCI", ver=version))
    hdus += [fits.ImageHDU(np.eye(50, k=40 + n, dtype="i2"), name="DQ", ver=n) for n in (1, 2)]
    fits.HDUList(hdus).writeto(path := str(tmp_path / "a.fits"))
    by_sky = Table({"image": [path] * 2, "ra": RA, "dec": DEC})
    by_pixel = Table({"image": [path] * 2, "x": [9, 19], "y": [20, 20], "hdu": [1, 2]})
    for table in by_sky, by_pixel:
        found = stamps(table)[0]
        np.testing.assert_allclose([place_of(each) for each in found], [(9, 20), (19, 20)])
        assert [np.isnan(each.pixels).sum() for each in found] == [9, 8]
    assert "any of the HDUs" in stamps(by_pixel["image", "x", "y"])[2][0]
    with pytest.warns(MorphnetWarning, match="first of several HDUs"):
        stamps(Table({"image": [path]}))
    ccd = CCDData(hdus[2].data, unit="adu", wcs=wcs)
    table = Table({"image": np.fromiter([ccd], object), "ra": RA[1:], "dec": DEC[1:]})
    assert place_of(stamps(table)[0][0]) == pytest.approx((19, 20))
