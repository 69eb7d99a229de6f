"""The extractor "cutout": its view, what it says it typed, and its doubts."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from simulate_images import observe, sersic, spiral, star

import astro_morphnet as morphnet
from astro_morphnet.features.cutout.extractor import type_code
from astro_morphnet.flags import Flag


def row_of(image, **cells):
    return Table({name: [cell] for name, cell in {"image": image, **cells}.items()})


def cutout(image, **cells):
    return morphnet.extract(row_of(image, **cells), "cutout")[0]


def typed(image, **cells):
    return morphnet.classify(row_of(image, **cells))[0]


@pytest.fixture(scope="module")
def disc():
    knot = sersic(flux=2e4, radius=3, offset=(12, 9))
    return observe(spiral(axis_ratio=0.6, angle=25) + knot, psf=star())


@pytest.mark.parametrize(
    "change",
    [np.rot90, np.fliplr, np.flipud, np.transpose, lambda image: 1e-9 * (image + 500)],
    ids=["turned", "mirrored", "upturned", "transposed", "other units and sky"],
)
def test_one_view_stands_for_every_orientation_and_unit(disc, change):
    even = disc[1:, 1:]  # so that halving pairs the same pixels
    view, changed = (np.array(cutout(image)["cutout_pixels"]) for image in (even, change(even)))
    assert np.abs(view - changed).mean() < 0.2 * np.abs(view - view[::-1]).mean()


def test_it_says_what_it_typed_in_the_frames_own_pixels(disc):
    frame = observe(np.zeros((700, 900)), seed=1)
    frame[400:561, 100:261] = disc
    row, alone = typed(frame, x=183, y=478), typed(disc)
    assert (row["morph_x"], row["morph_y"]) == pytest.approx((180, 480), abs=2)
    assert row["morph_radius"] == pytest.approx(alone["morph_radius"], rel=0.1)
    assert 25 < row["morph_radius"] < 70
    assert not row["morph_flags"] & Flag.OFF_CENTRE


def test_a_galaxy_away_from_the_middle_is_flagged():
    row = typed(observe(sersic(radius=5, offset=(35, 0)), psf=star()))
    assert row["morph_flags"] & Flag.OFF_CENTRE
    assert row["morph_x"] == pytest.approx(115, abs=1)


@pytest.mark.parametrize("index", [1, 4])
def test_a_tight_crop_is_flagged_and_a_wide_one_is_not(index):
    image = observe(sersic(241, flux=1e6, radius=20, index=index, axis_ratio=0.7), psf=star())
    assert cutout(image[105:136, 105:136])["feature_flags"] & Flag.TRUNCATED
    assert cutout(image)["feature_flags"] == 0


def test_a_saturated_nucleus_is_flagged_and_leaves_no_hole(disc):
    holed = np.where(disc > 0.6 * disc.max(), np.nan, disc)
    row = cutout(holed)
    assert row["feature_flags"] & Flag.BAD_PIXELS
    assert row["cutout_pixels"][46:50, 46:50].min() > row["cutout_pixels"][30:66, 30:66].mean()


def test_a_given_psf_tells_a_star_from_a_galaxy_of_its_size():
    broad = star(61, fwhm=9)
    source = observe(star(101, flux=1e6, fwhm=9))
    assert cutout(source, psf=broad)["feature_flags"] & Flag.NOT_A_GALAXY
    assert not cutout(source, psf=star())["feature_flags"] & Flag.NOT_A_GALAXY
    galaxy = observe(sersic(101, flux=1e6, radius=9), psf=broad)
    assert not cutout(galaxy, psf=broad)["feature_flags"] & Flag.NOT_A_GALAXY


def test_a_band_outside_the_optical_is_flagged_and_widens_the_error(disc, tmp_path):
    rows = {}
    for band in "r", "FUV", "F160W":
        fits.writeto(tmp_path / f"{band}.fits", disc, fits.Header({"FILTER": band}))
        rows[band] = morphnet.classify(tmp_path / f"{band}.fits")[0]
    outside = [bool(row["morph_flags"] & Flag.OUT_OF_RANGE) for row in rows.values()]
    assert outside == [False, True, True]
    assert rows["FUV"]["t_type_err"] > 1.5 * rows["r"]["t_type_err"]


def test_the_error_grows_as_a_galaxy_shrinks_towards_the_psf():
    lights = (sersic(radius=r, flux=2000 * r**2, index=4, axis_ratio=0.8) for r in (16, 4))
    large, small = (typed(observe(light, psf=star()))["t_type_err"] for light in lights)
    assert small > 1.2 * large


def test_a_faint_elliptical_is_not_confidently_late():
    light = sersic(flux=3e4, index=4, radius=10, axis_ratio=0.8)
    rows = [typed(observe(light, psf=star(), noise=15, seed=seed)) for seed in range(5)]
    assert all(row["morph_flags"] & Flag.LOW_SIGNAL for row in rows)
    assert all(row["t_type"] - 2 * row["t_type_err"] < -3 for row in rows)


def test_a_bar_is_seen_face_on_and_masked_edge_on():
    views = ({"bar": 0}, {"bar": 1.5}, {"axis_ratio": 0.12})
    plain, barred, edge_on = (typed(observe(spiral(**view), psf=star())) for view in views)
    assert plain["morph_bar"] < 0.3 and barred["morph_bar"] > 0.5
    assert "SB" in barred["morph_code"] and "B" not in plain["morph_code"]
    assert edge_on["morph_flags"] & Flag.EDGE_ON and edge_on["morph_edge_on"] > 0.5
    assert edge_on["morph_bar"] is edge_on["morph_inner_ring"] is np.ma.masked
    assert edge_on["morph_code"] == edge_on["hubble_type"]


def test_a_star_has_a_place_but_no_description():
    row = typed(observe(star(128, flux=1e6, fwhm=8)))
    assert row["morph_x"] == pytest.approx(63.5, abs=0.5)
    assert row["morph_code"] is row["morph_bar"] is row["morph_bulge"] is np.ma.masked


@pytest.mark.parametrize(
    ("parts", "code"),
    [
        (("Sbc", True, True, True), "(R)SB(r)bc"),
        (("S0/a", False, True, False), "S(r)0/a"),
        (("Im", True, False, False), "IBm"),
        (("E", True, True, True), "E"),
        (("", False, False, False), ""),
    ],
)
def test_the_code_follows_de_vaucouleurs(parts, code):
    assert type_code(*parts) == code
