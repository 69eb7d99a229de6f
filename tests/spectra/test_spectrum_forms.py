"""Whatever a spectrum says of its frame, flux, errors and bad pixels holds, in every form."""

import gzip
import warnings
from concurrent.futures import ThreadPoolExecutor

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.nddata import (
    InverseVariance,
    StdDevUncertainty,
    UnknownUncertainty,
    VarianceUncertainty,
)
from astropy.table import MaskedColumn, QTable, Table
from astropy.wcs import WCS
from made_up import HALPHA, toy_flux
from specutils import Spectrum
from specutils.utils.wcs_utils import vac_to_air

import astro_morphnet as morphnet
from astro_morphnet import Flag
from astro_morphnet.features.spectrum import SPECTRUM, SpectrumSource
from astro_morphnet.io import limits
from astro_morphnet.io.spectra.hdus import scan
from astro_morphnet.plugin import Columns

Z = 0.04
WAVE = np.arange(3800.0, 7400, 2)
FLUX = toy_flux(0.7, Z, WAVE)
SIGMA = 0.02 + WAVE * 1e-6
BAD = np.abs(WAVE - 5000) < 9
SPIKED = np.where(BAD, 30, FLUX)
F_NU = WAVE**2 / 5000**2
AIR = vac_to_air(WAVE * u.AA).value
MAG, MAG_ERR = 20 - 2.5 * np.log10(FLUX * F_NU), 2.5 / np.log(10) * SIGMA / FLUX
AXIS = {"CTYPE1": "WAVE", "CUNIT1": "Angstrom", "CRVAL1": 3800.0, "CDELT1": 2.0, "CRPIX1": 1}
F_LAMBDA = u.Unit("1e-17 erg / (s cm2 Angstrom)")


def row_of(cell, **columns):
    cells = np.empty(1, object)
    cells[0] = cell
    return Table({"spectrum": cells, "redshift": [Z], **columns})


def load(table, **options):
    (spectrum,), _, notes = SpectrumSource(Columns(table, **options)).measure(lambda s: s)
    assert spectrum, notes
    return spectrum


def refusal(cell):
    found = SPECTRUM.extract(Columns(row_of(cell)))
    assert found.flags[0] == Flag.UNREADABLE
    return found.notes[0]


def check(spectrum, *, noise=False, masked=False):
    np.testing.assert_allclose(spectrum.wavelength, WAVE, atol=0.01)
    scale = np.nanmedian(spectrum.flux / FLUX)
    np.testing.assert_allclose(spectrum.flux / scale, np.where(BAD & masked, np.nan, FLUX), 1e-4)
    if noise:
        np.testing.assert_allclose(np.sqrt(spectrum.variance) / scale, SIGMA, rtol=1e-3)


def in_form(form, columns, folder):
    table = Table(columns)
    if form == "arrays":
        return Table({name: [values] for name, values in columns.items()} | {"redshift": [Z]})
    if form in ("table", "frame", "records"):
        return row_of(
            {"table": table, "frame": pd.DataFrame(columns), "records": table.as_array()}[form]
        )
    folder.mkdir(exist_ok=True)
    path = folder / f"a.{form}"
    formats = {"txt": "ascii.commented_header", "tbl": "ascii.ipac", "xml": "votable"}
    table.write(path, format=formats.get(form))
    if form == "xml":
        return row_of(path)
    rows = morphnet.read(path)
    rows["redshift"] = Z
    return rows


FORMS = ("arrays", "table", "frame", "records", "fits", "ecsv", "csv", "txt", "tbl", "xml")
COLUMNS = {
    "rest": {"rest_wavelength": WAVE / (1 + Z), "flux": FLUX, "error": SIGMA},
    "both frames": {"wave_rest": WAVE / (1 + Z), "wave_obs": WAVE, "flam": FLUX, "sig": SIGMA},
    "air": {"AirWavelength": AIR, "FLUX": FLUX, "FLUX_VAR": SIGMA**2},
    "log": {"logwave": np.log10(WAVE), "flux": FLUX, "invvar": SIGMA**-2},
    "ln": {"ln_lambda": np.log(WAVE), "log_flux": np.log10(FLUX) - 17, "err": MAG_ERR / 2.5},
    "AB": {"wave_nm": WAVE / 10, "ABmag": MAG, "mag_err": MAG_ERR},
    "f_nu": {"pixel": np.arange(len(WAVE)), "wl": WAVE, "fnu": FLUX * F_NU, "e_fnu": SIGMA * F_NU},
    "another's error": {
        "wave": WAVE,
        "mag_err": MAG_ERR,
        "flux_mJy": FLUX * F_NU,
        "unc": SIGMA * F_NU,
    },
    "mask": {"wave": WAVE, "flux": SPIKED, "std": SIGMA, "mask": BAD},
    "quality": {"WAVE": WAVE, "FLUX": SPIKED, "ERR": SIGMA, "QUAL": BAD * 4096, "DQ": BAD * 0},
    "good": {"wave": WAVE, "flux": SPIKED, "noise": SIGMA, "good": ~BAD * 1},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", COLUMNS)
def test_names_mean_the_same_in_every_form(case, form, tmp_path):
    spectrum = load(in_form(form, COLUMNS[case], tmp_path))
    check(spectrum, noise=True, masked=case in ("mask", "quality", "good"))


def test_columns_may_be_mapped_to_any_meaning():
    table = Table({"x": [WAVE / (1 + Z)], "y": [SPIKED], "w": [BAD], "flux": [WAVE], "z": [Z]})
    check(load(table, mapping={"rest_wavelength": "x", "f_lambda": "y", "mask": "w"}), masked=True)


def test_a_rest_frame_spectrum_needs_no_redshift_and_is_not_shifted_by_one():
    rest = {"rest_wavelength": WAVE / (1 + Z), "flux": FLUX}
    typed = morphnet.classify(Table({"spectrum": [rest, rest], "redshift": [Z, np.nan]}))
    assert typed["t_type"][0] == pytest.approx(typed["t_type"][1], abs=1e-3)
    assert typed["spec_redshift"].tolist() == [Z, 0]


@pytest.mark.parametrize("suffix", ["fits", "ecsv"])
def test_units_and_metadata_of_a_table(suffix, tmp_path):
    tables = [
        QTable({"wave": WAVE * u.AA, "flux": MAG * u.ABmag, "err": MAG_ERR * u.mag}),
        QTable(
            {"wave": AIR, "flux": FLUX * F_LAMBDA, "err": SIGMA**2 * F_LAMBDA**2},
            meta={"VACUUM": False},
        ),
        Table({"wave": WAVE / (1 + Z), "flux": FLUX, "err": SIGMA}, meta={"SPECSYS": "SOURCE"}),
        Table({"wave": WAVE, "flux": FLUX * F_NU, "err": SIGMA * F_NU}, meta={"BUNIT": "uJy"}),
        QTable({"wave": WAVE, "flux": FLUX * F_NU * u.Jy, "err": 1e3 * SIGMA * F_NU * u.mJy}),
    ]
    for number, table in enumerate(tables):
        with warnings.catch_warnings(action="ignore"):
            table.write(path := tmp_path / f"{number}.{suffix}")
        check(load(row_of(path)), noise=True)


def test_array_columns_take_their_frame_from_a_description_or_the_table():
    table = Table({"wavelength": [AIR], "flux": [FLUX], "redshift": [Z], "flags": [[1] * 5]})
    table["wavelength"].description = "Wavelength in air"
    check(load(table))
    table["wavelength"].description, table.meta["AIRORVAC"] = None, "air"
    check(load(table))


def test_a_row_of_arrays_as_eso_writes_it(tmp_path):
    table = Table({"WAVE": [AIR / 10], "FLUX": [SPIKED], "ERR": [SIGMA], "QUAL": [BAD * 1]})
    table["WAVE"].unit, table.meta["TUCD1"] = "nm", "em.wl;obs.atmos"
    table.write(path := tmp_path / "eso.fits")
    rows = morphnet.read(path)
    rows["redshift"] = Z
    for data in rows, row_of(path):
        check(load(data), noise=True, masked=True)


def test_nulls_and_scaling_in_a_fits_table(tmp_path):
    counts = MaskedColumn(np.round(FLUX * 1e6).astype(np.uint32), mask=BAD, fill_value=7)
    Table({"wave": WAVE, "flux": counts}).write(tmp_path / "a.fits")
    check(load(row_of(tmp_path / "a.fits")), masked=True)


def test_cached_table_layouts_read_as_astropy_does(shared_data):
    for path in (shared_data / "formats" / "spectra").glob("spec-[04]*[06].fits"):
        with fits.open(path) as hdus, warnings.catch_warnings(action="ignore"):
            for ours, theirs in list(zip(scan(path.read_bytes()), hdus, strict=True))[1:]:
                for name in theirs.columns.names:
                    if theirs.data[name].dtype.kind in "iuf":
                        np.testing.assert_array_equal(ours.column(name), theirs.data[name])


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("", [np.arange(len(WAVE)), WAVE, FLUX]),
        ("pixel wavelength flux", [np.arange(1, len(WAVE) + 1), WAVE, FLUX]),
        ("Rest wavelength (A)  AB mag", [WAVE / (1 + Z), MAG]),
        ("rest wavelength flux density", [WAVE / (1 + Z), FLUX]),
        ("Wavelength (air) [nm] Flux [mag(AB)]", [AIR / 10, MAG]),
        ("log(lambda/A) log(flux)", [np.log10(WAVE), np.log10(FLUX) - 17]),
        ("wavelength/nm m_AB", [WAVE / 10, MAG]),
        ("wave flux\num mJy", [WAVE / 1e4, FLUX * F_NU]),
        ("wave flux\n[Angstrom] [erg/s/cm^2/Hz]", [WAVE, FLUX * F_NU]),
        ("wave flux[photons/s/cm^2/A]", [WAVE, FLUX * WAVE]),
        (
            "Column 1: pixel\nColumn 2: wavelength [A]\nColumn 3: flux (Jy)",
            [WAVE * 0, WAVE, FLUX * F_NU],
        ),
        ("Shifted to the rest frame\nwave flux", [WAVE / (1 + Z), FLUX]),
        ("Wavelengths are in air; airmass 1.2\nwave flux", [AIR, FLUX]),
        ("Converted from air to vacuum, not in the rest frame\nwave flux", [WAVE, FLUX]),
        ("Rest-frame EW of H alpha: 28 A\nAir temperature 5 C\nwave flux", [WAVE, FLUX]),
        ("For the rest frame, divide by 1+z\nwave flux", [WAVE, FLUX]),
        ("divide by (1+z) to get rest-frame wavelengths\nwave flux", [WAVE, FLUX]),
        ("WAVE FLUX_DERED", [WAVE, FLUX]),
        ("Wavelength_A Flux_cgs", [WAVE, FLUX]),
        ("wave_helio flux_cal", [WAVE, FLUX]),
        ("wave flux_corr flux", [WAVE, WAVE**2, FLUX]),
        ("BUNIT = 'mJy'\nVACUUM = F\nwave flux", [AIR, FLUX * F_NU]),
    ],
)
def test_headers_of_text(header, columns, tmp_path):
    np.savetxt(tmp_path / "a.txt", np.transpose(columns), header=header)
    rows = morphnet.read(tmp_path / "a.txt")
    rows["redshift"] = Z
    check(load(rows))


@pytest.mark.parametrize(
    ("header", "columns", "cause"),
    [
        ("wavelength mag", [WAVE, MAG], "no named system"),
        ("pixel flux", [np.arange(len(WAVE)), FLUX], "Name two wavelength and flux"),
        ("", [np.arange(len(WAVE)), FLUX], "numbers the pixels"),
        ("wavelength transmission", [WAVE, FLUX], "Name two wavelength and flux"),
        ("The fluxes are all in mJy", [WAVE, FLUX], "mentions 'mJy'"),
        ("Air or vacuum?\nwave flux", [WAVE, FLUX], "air or vacuum"),
        ("Can be shifted to the rest frame\nwave flux", [WAVE, FLUX], "rest or observed"),
        ("wave flux mask", [WAVE, FLUX, ~BAD], "If 1 means good"),
        ("wave flux[Jy] err[%]", [WAVE, FLUX, SIGMA], "Use one unit"),
    ],
)
def test_text_that_cannot_be_honoured_is_refused_by_cause(header, columns, cause, tmp_path):
    np.savetxt(tmp_path / "a.txt", np.transpose(columns), header=header)
    assert cause in (note := refusal(tmp_path / "a.txt"))
    assert "a.txt" in note


def test_blank_cells_and_a_redshift_in_text(tmp_path):
    rows = [f"{w},{'' if bad else f},,{bad}" for w, f, bad in zip(WAVE, FLUX, BAD, strict=True)]
    (tmp_path / "a.csv").write_text("\n".join([f"# z = {Z}", "wave,flux,error,mask", *rows]))
    spectrum = load(morphnet.read(tmp_path / "a.csv"))
    check(spectrum, masked=True)
    assert (spectrum.redshift, spectrum.variance) == (Z, None)


def test_what_is_not_used_is_named(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.c_[WAVE, FLUX, SIGMA])
    with pytest.warns(morphnet.MorphnetWarning, match="columns without names"):
        check(load(row_of(tmp_path / "a.txt")))
    arms = [fits.BinTableHDU(Table({"wave": WAVE, "flux": FLUX}), name=name) for name in "BR"]
    fits.HDUList([fits.PrimaryHDU(), *arms]).writeto(tmp_path / "a.fits")
    with pytest.warns(morphnet.MorphnetWarning, match=r"other extensions \(R\)"):
        check(load(row_of(tmp_path / "a.fits")))
    odd = {"wave": WAVE, "flux": FLUX, "my_err": SIGMA}
    for form in "arrays", "fits":
        with pytest.warns(morphnet.MorphnetWarning, match="my_err"):
            check(load(in_form(form, odd, tmp_path / "odd")))
    with pytest.warns(morphnet.MorphnetWarning, match=r"'mask'\] were not used"):
        check(load(row_of(np.array([WAVE, FLUX]), mask=[BAD])))


@pytest.mark.parametrize(
    "noise",
    [StdDevUncertainty(SIGMA), VarianceUncertainty(SIGMA**2), InverseVariance(SIGMA**-2)],
)
def test_specutils_objects_and_the_files_that_it_writes(noise, tmp_path):
    given = Spectrum(SPIKED * F_LAMBDA, wcs=WCS(AXIS), mask=BAD, uncertainty=noise)
    with warnings.catch_warnings(action="ignore"):
        for layout in "tabular", "wcs1d":
            given.write(tmp_path / f"{layout}.fits", format=f"{layout}-fits")
    for cell in given, *tmp_path.iterdir():
        check(load(row_of(cell)), noise=True, masked=True)


def test_specutils_air_axes_and_unknown_errors():
    in_air = Spectrum(FLUX * u.one, wcs=WCS(AXIS | {"CTYPE1": "AWAV"}))
    assert load(row_of(in_air)).wavelength[600] == pytest.approx(5001.39, abs=0.01)
    check(load(row_of(Spectrum(MAG * u.ABmag, WAVE * u.AA))))
    unknown = Spectrum(FLUX * u.one, WAVE * u.AA, uncertainty=UnknownUncertainty(SIGMA))
    assert "no known kind" in refusal(unknown)


def test_a_users_mask_holds_on_an_sdss_spectrum():
    warned = np.abs(WAVE - HALPHA * (1 + Z)) < 400
    given = Spectrum(
        SPIKED * u.one,
        WAVE * u.AA,
        mask=BAD | warned | (WAVE == 4500),
        uncertainty=StdDevUncertainty(SIGMA),
        meta={"header": {"TELESCOP": "SDSS 2.5-M"}},
    )
    check(load(row_of(given)), masked=True)


@pytest.mark.parametrize(
    ("name", "cards", "noise"),
    [("ERR", {}, SIGMA), ("STAT", {}, SIGMA**2), ("ERRS", {"ERRTYPE": "INVMSE"}, SIGMA**-2)],
)
def test_extensions_of_errors_and_quality(name, cards, noise, tmp_path):
    hdus = [
        fits.PrimaryHDU(),
        fits.ImageHDU(np.array([noise * 9, noise]), fits.Header(AXIS | cards), name),
        fits.ImageHDU(np.array([FLUX, SPIKED]), fits.Header(AXIS), "SCI"),
        fits.ImageHDU(np.array([BAD * 0, BAD * 8]), name="DQ"),
    ]
    fits.HDUList(hdus).writeto(tmp_path / "a.fits")
    check(load(row_of(tmp_path / "a.fits", spectrum_id=[1])), noise=True, masked=True)


def test_a_mask_in_an_extension_of_another_kind(tmp_path):
    image, table = fits.ImageHDU(SPIKED, fits.Header(AXIS)), Table({"wave": WAVE, "flux": SPIKED})
    pairs = {
        "a.fits": [image, fits.BinTableHDU(Table({"bitmask": BAD * 2}))],
        "b.fits": [fits.BinTableHDU(table), fits.ImageHDU(BAD * 1, name="MASK")],
    }
    for name, hdus in pairs.items():
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / name)
        check(load(row_of(tmp_path / name)), masked=True)


def test_masks_in_cells_may_be_absent():
    masks = np.fromiter([BAD, None], object)
    table = Table({"wave": [WAVE] * 2, "flux": [SPIKED, FLUX], "mask": masks, "z": [Z] * 2})
    check(load(table[:1]), masked=True)
    check(load(table[1:]))


def test_irafs_units_and_bands(tmp_path):
    cards = {"CTYPE1": "LINEAR", "CRVAL1": 380.0, "CD1_1": 0.2, "BUNIT": "erg/cm2/s/Hz"}
    cards |= {"WAT1_001": "wtype=linear label=Wavelength units=nanometers"}
    cards |= {"BANDID1": "spectrum - background fit", "BANDID2": "raw", "BANDID3": "sigma - fit"}
    bands = np.array([FLUX, WAVE, SIGMA])[:, None] * F_NU
    fits.writeto(tmp_path / "a.fits", bands, fits.Header(cards))
    rows = morphnet.read(tmp_path / "a.fits")
    rows["redshift"] = Z
    check(load(rows), noise=True)


def test_an_atlas_spectrum_that_starts_in_the_ultraviolet(shared_data):
    rows = morphnet.read(shared_data.parent / "cases" / "spectra" / "ngc1023.fits")
    rows["redshift"] = 0.002
    assert load(rows).wavelength[[0, -1]].tolist() == [1100, 8000]
    assert morphnet.classify(rows)["t_type"][0] < 0


def test_a_pixel_of_tiny_weight_does_not_count_but_a_bright_line_does():
    flux, sigma = FLUX.copy(), SIGMA.copy()
    at = np.searchsorted(WAVE, np.array([4050, HALPHA]) * (1 + Z))
    flux[at], sigma[at] = (50, 100), (50, 1)
    dirty, clean = (
        morphnet.extract(row_of({"wave": WAVE, "flux": f, "err": s}), "spectrum")[0]
        for f, s in ((flux, sigma), (FLUX, SIGMA))
    )
    assert dirty["spec_d4000"] == pytest.approx(clean["spec_d4000"], abs=0.005)
    assert dirty["spec_ew_halpha"] > clean["spec_ew_halpha"] + 150


def test_z_noqso_counts_only_where_it_is_set():
    table = Table({"wave": [WAVE] * 3, "flux": [FLUX] * 3, "z_noqso": [0, 0.03, 0]})
    np.testing.assert_array_equal(SpectrumSource(Columns(table)).redshift, [np.nan, 0.03, np.nan])
    table["z"] = [Z, 2.1, np.nan]
    np.testing.assert_array_equal(SpectrumSource(Columns(table)).redshift, [Z, 0.03, np.nan])
    table["class"] = ["GALAXY", "QSO", ""]
    assert SpectrumSource(Columns(table)).redshift[1] == 2.1


@pytest.mark.parametrize("start", [b"", fits.PrimaryHDU().header.tostring().encode()])
def test_unpacking_stops_at_the_limit(start, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 4 << 20)
    (tmp_path / "a.gz").write_bytes(gzip.compress(start + bytes(5 << 20)))
    found = SPECTRUM.extract(Columns(row_of(tmp_path / "a.gz")))
    assert found.flags[0] == Flag.OVERSIZED
    assert "over 4 MiB" in found.notes[0]


def test_threads_leave_the_warning_filters_alone(tmp_path):
    Table({"wave": WAVE, "flux": FLUX}).write(tmp_path / "a.fits")
    columns, before = Columns(row_of(tmp_path / "a.fits")), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert not any(found.flags[0] for found in pool.map(SPECTRUM.extract, [columns] * 100))
    assert warnings.filters == before
