"""The `photometry` fetcher's columns are inputs to the shipped model, with no option."""

from astropy.table import Table

import astro_morphnet as morphnet


def test_fetched_photometry_changes_the_type(fetch, catalogues):
    optical = {"dered_g": [14.5], "dered_r": [13.7], "redshift": [0.02]}
    table = Table({"ra": [10.1], "dec": [1.0]} | optical)
    fetched = fetch("photometry", table)
    features = morphnet.load_model("catalogue").measure(fetched).values
    assert {"cat_g_k", "cat_k_envelope", "cat_w1_w3", "cat_nuv_g"} <= set(features)
    # As red as an S0 in g - r, but bright in the ultraviolet and at 12 microns: a dusty spiral.
    before, after = (morphnet.classify(each)[0] for each in (table, fetched))
    assert after["t_type"] > before["t_type"] + 1
    assert after["t_type_err"] < before["t_type_err"]
