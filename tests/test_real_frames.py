"""On real frames, stars get no type and plainly extended sources do.

Neither list rests on `detect`: a listed object that it misses counts as untyped.
"""

import numpy as np
import pytest
import sep
from astropy.io import fits

import astro_morphnet as morphnet


def typed(sources, x, y, within=3):
    """Mark the places at which a source gets a type."""
    near = np.hypot(sources["x"].data[:, None] - x, sources["y"].data[:, None] - y) < within
    rows = near.any(axis=1)
    return near[rows][~morphnet.classify(sources[rows])["t_type"].mask].any(axis=0)


def plainly_extended(frame, stars):
    """Give what a plain run of sep finds at S/N 50 and twice the stars' size, except streaks."""
    light = fits.getdata(frame).astype("f4")
    sky = sep.Background(light)
    found = sep.extract(light := light - sky, 1.5, err=sky.globalrms)
    x, y = found["x"], found["y"]
    radius = sep.flux_radius(light, x, y, 4 * found["a"], 0.5, normflux=found["flux"])[0]
    apart = np.hypot(x - stars[0][:, None], y - stars[1][:, None])
    stellar = np.median(radius[(apart < 2).any(axis=0)])
    snr = found["flux"] / (sky.globalrms * np.sqrt(found["npix"]))
    chosen = (radius > 2 * stellar) & (snr > 50) & (found["b"] > 0.1 * found["a"])
    return x[chosen], y[chosen], radius[chosen]


def deep_field(data):
    folder = data.parent / "cases" / "images"
    stars = morphnet.read(folder / "deep_field_stars.csv")
    return folder / "deep_field_r.fits", (np.array(stars["x"]), np.array(stars["y"]))


def sdss_objects(data):
    objects = morphnet.read(data / "images" / "frame_objects.csv")
    is_repeat = (objects["nchild"] > 0) | (objects["objc_flags"] & 2 != 0)  # parents, and BRIGHT
    return objects[~is_repeat & (objects["petromag_u"] > 0)]


def places(objects):
    return [np.array(objects[name]) - 0.5 for name in ("colc_u", "rowc_u")]


def sdss_frame(data):
    objects = sdss_objects(data)
    stars = objects[(objects["objc_type"] == 6) & (objects["petromag_u"] < 22)]
    return data / "images" / "frame-u-003900-6-0269.fits.bz2", places(stars)


@pytest.mark.parametrize("sample", [deep_field, sdss_frame])
def test_stars_get_no_type_and_plainly_extended_sources_do(shared_data, sample):
    frame, stars = sample(shared_data)
    sources = morphnet.detect(frame)
    assert len(stars[0]) > 60 and typed(sources, *stars).mean() < 0.05
    assert typed(sources, *plainly_extended(frame, stars)).mean() >= 0.8
    with pytest.raises(morphnet.ColumnError, match="whole frame"):
        morphnet.classify(frame)


def test_the_stars_are_those_of_the_sdss_pipeline(shared_data):
    listed = sdss_objects(shared_data)["ra", "dec", "objc_type"]
    sources = morphnet.detect(sdss_frame(shared_data)[0], catalogue=listed)
    sources = sources[~sources["objc_type"].mask]
    for flag, kind, fewest in (morphnet.Flag.NOT_A_GALAXY, 6, 20), (0, 3, 3):
        kinds = sources["objc_type"][sources["detect_flags"] == flag]
        assert len(kinds) >= fewest and set(kinds) == {kind}
