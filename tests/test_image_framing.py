import numpy as np
import pytest
from astropy.table import Table
from scipy import ndimage
from simulate_images import observe, sersic, spiral, star

import astro_morphnet as morphnet
from astro_morphnet.features.image.outline import find_outline
from astro_morphnet.features.image.sampling import Outline, Pyramid, directions
from astro_morphnet.flags import Flag
from astro_morphnet.io.images import Stamp
from astro_morphnet.plugin import Columns, ImageSource


def outline_of(pixels):
    centre = (pixels.shape[1] - 1) / 2, (pixels.shape[0] - 1) / 2
    return find_outline(Stamp(pixels[None].astype("f4"), linear=True, centre=centre))


def rings_of(*images):
    column = np.empty(len(images), object)
    for row, image in enumerate(images):
        column[row] = image
    return morphnet.extract(Table({"image": column}), "rings")


@pytest.fixture(scope="module")
def disc():
    return observe(sersic(flux=2e5, axis_ratio=0.5, angle=30, offset=(9, -6)))


def test_sampling_matches_scipys_bilinear_interpolation(disc):
    outline, radii = Outline(80.2, 70.7, 30, 0.6, 0.4), np.linspace(0.1, 2, 9, dtype="f4")
    dx, dy = (outline.axes @ directions(16))[:, None] * radii[:, None]
    expected = ndimage.map_coordinates(disc, [70.7 + dy, 80.2 + dx], order=1)
    np.testing.assert_allclose(
        Pyramid(disc[None]).sample(outline, radii, 16, 99)[0], expected, 1e-4
    )


def test_the_outline_has_the_galaxys_place_and_shape(disc):
    outline = outline_of(disc)
    assert (outline.x, outline.y) == pytest.approx((89, 74), abs=0.7)
    assert outline.axis_ratio == pytest.approx(0.5, abs=0.05)
    assert np.degrees(outline.angle) % 180 == pytest.approx(120, abs=3)


def test_the_outline_follows_size_and_not_field_sky_or_units(disc):
    radius = outline_of(disc).radius
    wide = observe(np.zeros((483, 483)))
    wide[161:322, 161:322] = disc
    halved = disc[:160, :160].reshape(80, 2, 80, 2).mean(axis=(1, 3))
    assert outline_of(wide).radius == pytest.approx(radius, rel=0.05)
    assert outline_of((disc + 5000) * 1e-18).radius == pytest.approx(radius, rel=0.02)
    assert outline_of(halved).radius == pytest.approx(radius / 2, rel=0.12)


def test_a_brighter_neighbour_does_not_take_the_outline(disc):
    crowded = disc + star(161, flux=5e5, offset=(-22, 20)) + sersic(flux=4e5, offset=(50, 50))
    alone, outline = outline_of(disc), outline_of(crowded)
    assert (outline.x, outline.y) == pytest.approx((alone.x, alone.y), abs=1.5)
    assert outline.radius == pytest.approx(alone.radius, rel=0.15)


def test_a_galaxy_is_found_beside_a_blank_centre():
    outline = outline_of(observe(sersic(301, flux=4e4, radius=5, offset=(45, -30))))
    assert (outline.x, outline.y) == pytest.approx((195, 120), abs=1)


def test_ring_statistics_see_arms_and_bulges():
    smooth, armed, bulged = rings_of(
        observe(spiral(contrast=0)), observe(spiral(contrast=0.6)), observe(sersic(index=4))
    )
    assert armed["ring_m2_4"] > smooth["ring_m2_4"] + 1.5
    assert bulged["ring_light_1"] > smooth["ring_light_1"] + 0.2
    assert smooth["img_blue"] is smooth["ring_blue_1"] is np.ma.masked


def test_gaps_are_flagged_by_cause(disc):
    striped, hidden = disc.copy(), disc.copy()
    striped[:, 95:100] = np.nan
    hidden[::2] = np.nan
    cut = observe(sersic(flux=2e6, radius=25))[48:113]
    flags = rings_of(disc, striped, cut, hidden)["feature_flags"]
    assert list(flags[:3]) == [0, Flag.BAD_PIXELS, Flag.TRUNCATED]
    assert flags[3] & (Flag.TOO_FEW_INPUTS | Flag.BLANK)


def test_black_corners_and_units_change_nothing(disc):
    cornered = np.where(np.hypot(*np.mgrid[-80:81, -80:81]) > 85, 0, disc)
    light = rings_of(disc, cornered, disc * 1e34)["ring_light_4"]
    assert list(light[1:]) == pytest.approx([light[0]] * 2, abs=0.02)


def stamps_of(table, **options):
    source = ImageSource(Columns(table), **options)
    source.check()
    return source.measure(lambda stamp: stamp)[0]


def test_x_and_y_that_miss_the_middles_of_cutouts_are_questioned():
    images = np.random.default_rng(0).normal(size=(4, 101, 101))
    table = Table({"image": images, "x": [3.0, 80, 20, 51], "y": [40.0, 9, 77, 50]})
    with pytest.raises(morphnet.ColumnError, match=r"away from the middle.*centred=True"):
        stamps_of(table)
    assert [stamp.centre for stamp in stamps_of(table, centred=True)] == [(50, 50)] * 4
    table["x"], table["y"] = 52.0, 47.0
    assert [stamp.centre for stamp in stamps_of(table)] == [(52, 47)] * 4


@pytest.mark.parametrize("scale", [lambda p: p / 127.5 - 1, lambda p: p.astype("u2") * 257])
def test_a_rescaled_picture_is_read_as_the_original(scale):
    picture = np.random.default_rng(0).integers(0, 120, (1, 40, 40, 3), np.uint8)
    [original], [scaled] = (stamps_of(Table({"image": p})) for p in (picture, scale(picture)))
    assert not scaled.linear
    np.testing.assert_array_equal(scaled.pixels, original.pixels)
