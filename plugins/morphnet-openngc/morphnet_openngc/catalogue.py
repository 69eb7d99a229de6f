"""OpenNGC's galaxies as a Table."""

import functools
from typing import Any

import numpy as np
from astro_morphnet.schemes import parse_type
from astropy.table import MaskedColumn, Table
from pyongc import data

CREDIT = (
    "OpenNGC by Mattia Verga (https://github.com/mattiaverga/OpenNGC), CC-BY-SA-4.0, from NED, "
    "HyperLeda, SIMBAD, HEASARC and Harold Corwin. T, colours and flattening are derived from it."
)
_COLOURS = (("B", "V"), ("B", "K"), ("J", "H"), ("J", "K"))


@functools.cache
def objects() -> Any:
    """Give every entry, of any kind, as a DataFrame."""
    return data.all()


@functools.cache
def galaxy_entries() -> Any:
    """Give the single galaxies: no pairs, groups or duplicates."""
    return objects()[objects()["type"] == "G"]


def galaxies() -> Table:
    entries, table = galaxy_entries(), Table()

    def add(name: str, values: Any, unit: str | None, description: str) -> None:
        values = np.array(values.tolist())
        mask = values == "" if values.dtype.kind == "U" else np.isnan(values)
        table[name] = MaskedColumn(values, mask=mask, unit=unit, description=description)

    add("name", entries["name"], None, "OpenNGC's name")
    add("ra", np.degrees(entries["ra"]), "deg", "J2000")
    add("dec", np.degrees(entries["dec"]), "deg", "J2000")
    add("openngc_type", entries["hubble"], None, "Hubble type, from HyperLeda")
    t = entries["hubble"].map(functools.partial(parse_type, hyperleda=True))
    add("T_openngc", t, None, "openngc_type as T, as HyperLeda means its letters")
    add("redshift", entries["redshift"], None, "heliocentric")
    # No name here may be one that classify takes for an SDSS quantity. Bmag or B_mag would change
    # how it reads a target's own magnitudes, and axis_ratio would displace the target's own.
    for band in "BVJHK":
        add(f"mag_{band}", entries[f"{band.lower()}mag"], "mag", f"apparent {band} magnitude")
    for blue, red in _COLOURS:
        colour = entries[f"{blue.lower()}mag"] - entries[f"{red.lower()}mag"]
        add(f"{blue}_{red}", colour.round(3), "mag", f"{blue} - {red}, in unmatched apertures")
    add("mu_B", entries["sbrightn"], "mag / arcsec2", "mean surface brightness in B")
    add("major_axis", entries["majax"], "arcmin", "major diameter")
    add("minor_axis", entries["minax"], "arcmin", "minor diameter")
    add("flattening", 1 - entries["minax"] / entries["majax"], None, "1 - minor_axis / major_axis")
    return table
