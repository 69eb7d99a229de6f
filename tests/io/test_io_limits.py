"""Files past the stated limits are refused, and those below them cost no more than they must."""

import bz2
import gzip
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from astropy.table import Table
from pyarrow import parquet
from simulate import simulate

import astro_morphnet as morphnet
from astro_morphnet import ReadError, read, write
from astro_morphnet.io import limits

FORMATS = ["csv", "ecsv", "fits", "parquet", "vot"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("packer", [gzip, bz2])
def test_a_file_that_unpacks_too_far(monkeypatch, packer):
    monkeypatch.setattr(limits, "FREE_BYTES", 2**20)
    with packer.open("a.csv.gz", "wb") as file:
        file.write(b"a,b\n" + b"0,0\n" * 2**19)
    with pytest.raises(ReadError, match="unpacks to over"):
        read("a.csv.gz")
    write(simulate(15_000), "real.csv.gz")
    assert len(read("real.csv.gz")) == 15_000


def test_formats_that_declare_more_than_they_hold(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "FREE_BYTES", 2**20)
    zeros = Table({"a": np.zeros(2_000_000)})
    parquet.write_table(pa.table({"a": np.zeros(2_000_000)}), "a.parquet")
    zeros.write("a.h5", path="t", compression=True)
    write(zeros[:1], "a.vot")
    text = (tmp_path / "a.vot").read_text()
    (tmp_path / "a.vot").write_text(text.replace("<TABLE>", '<TABLE nrows="1000000000">'))
    for name in "a.parquet", "a.h5", "a.vot":
        with pytest.raises(ReadError, match="unpacks to over"):
            read(name)


@pytest.mark.parametrize("suffix", FORMATS)
def test_too_many_columns_or_too_long_a_cell(monkeypatch, suffix):
    write(Table({"a": ["x" * 300], "b": [1], "c": [2]}), f"a.{suffix}")
    for limit, value, words in ("MAX_COLUMNS", 2, "3 columns"), ("MAX_CELL", 299, "300 characters"):
        with monkeypatch.context() as patch, pytest.raises(ReadError, match=words):
            patch.setattr(limits, limit, value)
            read(f"a.{suffix}")


def test_a_row_without_end(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n" + "x" * 10**7 + ",3\n")
    with pytest.raises(ReadError, match="limit"):
        read("a.csv")


def test_many_columns_of_one_name(tmp_path):
    (tmp_path / "a.csv").write_text(",".join(["z"] * 10_000) + "\n" + ",".join(["1.5"] * 10_000))
    assert read("a.csv").colnames[-2:] == ["z_9998", "z_9999"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_one_long_cell_does_not_cost_its_length_in_every_row(suffix, tmp_path):
    table = simulate(1000)["simulatedID", "modelMag_g", "modelMag_r"]
    table["note"] = np.array(["x" * 90_000, *["short"] * 999], object)
    write(morphnet.classify(table[1:3]), f"imports.{suffix}")
    tracemalloc.start()
    write(table, f"a.{suffix}")
    write(typed := morphnet.classify([f"a.{suffix}"] * 2), f"b.{suffix}")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert typed["note"].tolist() == table["note"].tolist() * 2
    assert peak < 40e6  # of the 90 MB that even padded bytes would take
