"""Write, then read."""

import csv
import pickle

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time
from astropy.utils.masked import Masked
from pyarrow import parquet

from astro_morphnet.errors import WriteError
from astro_morphnet.io import read, write

RICH = ["fits", "ecsv", "vot", "parquet"]
ALL = [*RICH, "csv", "tsv"]
MASK = [False, True, False]


def values(table):
    return {name: table[name].tolist() for name in table.colnames}


@pytest.fixture
def round_trip(tmp_path):
    def trip(table, suffix):
        write(table, tmp_path / f"out.{suffix}")
        return read(tmp_path / f"out.{suffix}")

    return trip


@pytest.fixture
def awkward():
    table = Table(meta={"nested": {"a": [1, {"b": None}]}, "comments": ["one"]})
    table["name"] = MaskedColumn(["#1", "hidden", 'Göttingen, "星"'], mask=MASK)
    table["float"] = MaskedColumn(np.array([0.1 + 0.2, 2, -1e-300], ">f8"), mask=MASK, format=".1f")
    table["whole"] = MaskedColumn([1.0, 2.0, np.inf], mask=MASK, fill_value=-99)
    table["int"] = MaskedColumn(np.array([999999, 0, 2**63 - 1], ">i8"), mask=MASK)
    table["lowest"] = MaskedColumn([-(2**63), 0, 1], mask=MASK)
    table["id"] = MaskedColumn(np.array([2**64 - 1, 0, 999999], "u8"), mask=MASK)
    for dtype in ("i1", "u1", "u2", "u4", "u8", "f4"):
        table[dtype] = MaskedColumn(np.array([0, 1, 100], dtype), mask=MASK)
    table["bool"] = MaskedColumn([True, True, False], mask=MASK)
    table["nothing"] = MaskedColumn([1.0, 2.0, 3.0], mask=True)
    table["p_Sa+Sb größe"] = MaskedColumn(["null", "x", "a<b&c"], mask=MASK)
    return table


@pytest.mark.parametrize("suffix", [*ALL, "fits.gz", "ecsv.gz", "xml.gz", "CSV.gz"])
def test_values_and_masks(awkward, round_trip, suffix):
    before = pickle.dumps(awkward)
    back = round_trip(awkward, suffix)
    assert values(back) == values(awkward)
    assert [back[name].dtype.kind for name in ("whole", "id", "bool")] == ["f", "u", "b"]
    assert np.isnan(back["float"].data.data[1])
    assert pickle.dumps(awkward) == before


@pytest.mark.parametrize("suffix", ALL)
def test_zero_rows(awkward, round_trip, suffix):
    assert values(round_trip(awkward[:0], suffix)) == {name: [] for name in awkward.colnames}


@pytest.mark.parametrize("suffix", ALL)
@pytest.mark.parametrize("data", [[1.5, 2.5, 3.5], ["a b", "c", "d; e"]])
def test_one_column_with_a_gap(round_trip, suffix, data):
    table = Table({"x": MaskedColumn(data, mask=MASK)})
    assert values(round_trip(table, suffix)) == values(table)


@pytest.mark.parametrize("suffix", ALL)
def test_text_that_looks_like_layout(round_trip, suffix):
    table = Table({"#": ["#", "a\n\n# b", '5"', 'x, "y"'], "n": [1, 2, 3, 4]})
    assert values(round_trip(table, suffix)) == values(table)


@pytest.mark.parametrize("suffix", ALL)
def test_bytes_and_objects(round_trip, suffix):
    table = Table({"b": [b"x", b"y"], "o": np.array(["z", None]), "n": np.array([2**64, 1]) - 1})
    table["n"].format = lambda value: f"{value:,}"
    assert values(round_trip(table, suffix)) == {
        "b": ["x", "y"],
        "o": ["z", None],
        "n": [2**64 - 1, 0],
    }


@pytest.mark.parametrize("suffix", RICH)
def test_meta_units_and_descriptions(round_trip, suffix):
    meta = {
        "MNMODEL": "catalogue",
        "MNINPUT": '{"it\'s": "a & b",  "c": 1} ' * 150,
        "MNPRIOR": "0.25 " * 900,
        "MNVERS": "1.0",
        "a rather long key": "Ångström\nline two",
        "NAXIS1": 3,
        "nested": {"a": [1, {"b": None}]},
    }
    units = [u.mag, u.Msun, u.km / u.s, u.ABmag, u.percent, u.Unit("frob", parse_strict="silent")]
    table = Table(meta={**meta, "odd": object(), "array": np.arange(2)})
    for index, unit in enumerate(units):
        table[f"c{index}"] = MaskedColumn([1.5], unit=unit, description="1σ  error; " * 20 + "x")  # noqa: RUF001
    back = round_trip(table, suffix)
    assert {key: back.meta[key] for key in meta} == meta
    assert [column.unit for column in back.itercols()] == units
    assert {column.description for column in back.itercols()} == {table["c0"].description}


def test_fits_is_ordinary_for_other_readers(tmp_path):
    table = Table({"n": MaskedColumn([1, 2, 3], mask=MASK)}, meta={"MNMODEL": "catalogue"})
    write(table, tmp_path / "a.fits")
    assert fits.getval(tmp_path / "a.fits", "MNMODEL", 1) == "catalogue"
    assert values(Table.read(tmp_path / "a.fits")) == {"n": [1, None, 3]}


@pytest.mark.parametrize("suffix", ALL)
def test_qtable_and_mixins(round_trip, suffix):
    table = QTable({"r": Masked([1.5, 2.5] * u.arcsec, mask=[False, True])})
    table["at"] = SkyCoord([1.5, 2.5], [3.5, 4.5], unit="deg")
    table["when"] = Time(["2020-01-02T00:00:00", "2021-01-02T00:00:00"])
    back = round_trip(table, suffix)
    assert back["r"].tolist() == [1.5, None]
    assert back["r"].unit == (u.arcsec if suffix in RICH else None)
    assert list(back["at"].dec.deg if "at" in back.colnames else back["at.dec"]) == [3.5, 4.5]
    assert isinstance(table["r"], u.Quantity)


@pytest.mark.parametrize("suffix", ALL)
@pytest.mark.parametrize("dtype", [">f4", "i4", "u8", "?"])
def test_vectors(round_trip, suffix, dtype):
    flux = np.array([[1, 0, 3], [4, 5, 0]], dtype)
    table = Table({"flux": MaskedColumn(flux, mask=flux == 5), "grid": np.ones((2, 2, 1))})
    back = round_trip(table, suffix)
    if suffix in RICH:
        assert values(back) == values(table)
    else:
        assert back.colnames == ["flux_0", "flux_1", "flux_2", "grid_0_0", "grid_1_0"]
        assert back["flux_1"].tolist() == table["flux"][:, 1].tolist()


def test_astropys_fill_value_is_no_null_in_a_fits_vector(round_trip):
    table = Table({"n": MaskedColumn([[999999, 1]], mask=[[0, 1]])})
    assert values(round_trip(table, "fits")) == {"n": [[999999, None]]}


def test_vector_element_never_replaces_a_column(tmp_path):
    with pytest.raises(WriteError, match="'a_0', which is taken"):
        write(Table({"a": [[1, 2]], "a_0": [3]}), tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())


def test_formulas_stay_text(tmp_path):
    formulas = ["=cmd()", "+A1", "-1+1", "@SUM(A1)", "'=marked"]
    harmless = ["+49 21.4", "-02:54:03", "-1.5e-3", "-", "'tis", "two\nlines"]
    table = Table({"=name": formulas + harmless, "n": [-1.5] * 11})
    write(table, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        cells, numbers = zip(*csv.reader(file), strict=True)
    assert list(cells) == ["'=name", *("'" + cell for cell in formulas), *harmless]
    assert numbers[1] == "-1.5"
    assert values(read(tmp_path / "a.csv")) == values(table)


def test_csv_is_plain(tmp_path):
    table = Table({"a": ["Sb", "E"], "t": MaskedColumn([3.0, 1.0], mask=[0, 1])}, meta={"K": 1})
    write(table, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "a,t\nSb,3.0\nE,\n"


def test_votable_rows_of_every_length(round_trip):
    table = Table({"text": ["x" * length for length in range(1, 600)]})
    assert values(round_trip(table, "vot")) == values(table)


def test_parquet_has_nulls_for_other_programs(awkward, tmp_path):
    write(awkward, tmp_path / "a.parquet")
    assert parquet.read_table(tmp_path / "a.parquet").to_pydict() == values(awkward)


def test_a_control_character_is_refused_where_it_cannot_be_read_back(round_trip, tmp_path):
    table = Table({"note": ["page\fbreak"]})
    with pytest.raises(WriteError, match="'note' has a control character"):
        write(table, tmp_path / "a.vot")
    for suffix in "fits", "ecsv", "parquet", "csv":
        assert values(round_trip(table, suffix)) == values(table)


@pytest.mark.parametrize("suffix", ALL)
def test_signs_and_leading_zeros(round_trip, suffix):
    table = Table({"DEd": ["-00", "+00"], "ra": ["003012.50", "123012.50"], "x": [-0.0, 1.0]})
    back = round_trip(table, suffix)
    assert values(back) == values(table)
    assert np.signbit(back["x"][0])


def test_rows_of_text_that_start_as_comments_do(round_trip):
    table = Table({"#": ["#1", "'#2", "3"], "a,b": ["x", "y", "z"]})
    assert values(round_trip(table, "csv")) == values(table)


def test_ecsv_with_stamps_and_nested_cells(round_trip):
    table = Table({"image": np.random.default_rng(0).random((2, 100, 100)), "name": ["a b", "c"]})
    table["visits"] = MaskedColumn(np.array([{"mjd": [1.5]}, None]), mask=[0, 1])
    assert values(round_trip(table, "ecsv")) == values(table)
