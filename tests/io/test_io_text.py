"""Text tables as people, spreadsheets and archives save them."""

import gzip
from io import StringIO

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table

from astro_morphnet.errors import MorphnetWarning, OptionError, ReadError
from astro_morphnet.io import read

CLEAN = "objID,name,r,n\n1237648704585662641,NGC 1,17.25,3\n,M 31,,4\n1237648704585662865,,-0.5,5\n"
EXPECTED = {
    "objID": [1237648704585662641, None, 1237648704585662865],
    "name": ["NGC 1", "M 31", None],
    "r": [17.25, None, -0.5],
    "n": [3, 4, 5],
}
VIZIER = """#
#   VizieR Astronomical Server vizier.cds.unistra.fr

#Table\tX_1_a:
#Name: X/1/a
#Column\tID\t(a3)\tRunning name\t[ucd=meta.id]
#Column\tDE\t(A8)\tDeclination\t[ucd=pos.eq.dec]
#Column\tSize\t(F4.1)\tDiameter\t[ucd=phys.angSize]
ID|DE|Size
 |"d:m:s"|arcmin
---|--------|----
 12|+49 21.4| 5.2
 13|-02 54.3|    \n
#Table\tX_1_b:
#Name: X/1/b
N|VT
 |mag
--|----
 7|16.2
"""
README = """File Summary:
--------------------------------------------------------------------------------
ReadMe            80        .   This file
gals.dat          10        2   Galaxies
--------------------------------------------------------------------------------
Byte-by-byte Description of file: gals.dat
--------------------------------------------------------------------------------
  Bytes Format Units  Label    Explanations
--------------------------------------------------------------------------------
  1-  5  A5    ---    Name     Name
  7- 10  F4.1  mag    rmag     ? Magnitude
--------------------------------------------------------------------------------
"""


def values(table):
    return {name: table[name].tolist() for name in table.colnames}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="galaxies.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


FORMS = {
    "clean": CLEAN,
    "no last newline": CLEAN.rstrip(),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("17.25", '"17,25"').replace("-0.5", '"-0,5"'),
    "spaces": CLEAN.replace(",", ", "),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("NGC 1", '"NGC 1"'),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n,,\n"),
    "title": "My galaxies\n\n" + CLEAN,
    "title with a comma": "My galaxies, spring\n" + CLEAN,
    "padded title": "My galaxies,,,\nExported:,today,,\n,,,\n" + CLEAN,
    "groups above the names": "Who,,What,Count\n" + CLEAN,
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "comments": "# one, two, three, four\n" + CLEAN + "# the end\n",
    "a commented row": CLEAN.replace("\n,M", '\n#7,"NGC 2,1.5,3\n,M'),
    "comments in quotes": '"# one, two",,,\n' + CLEAN + '"#7","a","1.5","3"\n"#8,b,1.5,3"\n',
    "units in a comment": CLEAN.replace("\n", "\n# -,-,mag,-\n", 1),
    "commented header": "# made by hand\n#" + CLEAN.replace("\n", "\n# K ,10A,E,I\n", 1),
    "commented units": "# Göttingen\n#" + CLEAN.replace("\n", "\n# -,-,[mag],\n", 1),
    "skyserver": "#Table1\n" + CLEAN.replace(",,", ",null,").replace("\n,", "\nnull,"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_read_as_the_clean_file(saved, form):
    table = read(saved(FORMS[form]))
    assert values(table) == EXPECTED
    assert [column.dtype.kind for column in table.itercols()] == list("iUfi")


def test_gzip(saved):
    assert values(read(saved(gzip.compress(CLEAN.encode()), "a.csv.gz"))) == EXPECTED


@pytest.mark.parametrize("mark", ["", "# "])
def test_space_separated(saved, mark):
    path = saved(f'# my list\n{mark}name   r\n"NGC 1"  17.5\n  M31\t3.25\n', "a.txt")
    assert values(read(path)) == {"name": ["NGC 1", "M31"], "r": [17.5, 3.25]}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["18446744073709551615", "", "1"], [2**64 - 1, None, 1]),
        (["1237648704585662641", "NaN"], [1237648704585662641, None]),
        (["123456789012345678901", "1"], ["123456789012345678901", "1"]),
        (["1237648704585662641.0", "", "2.00"], [1237648704585662641, None, 2]),
        (["1e30", "2.0"], [1e30, 2.0]),
        (["\N{MINUS SIGN}1.5", "#DIV/0!"], [-1.5, None]),
        (["007", "12"], ["007", "12"]),
        (["8485_1901", "0x1F"], ["8485_1901", "0x1F"]),
        (["2020-01-02", "2021-03-04"], ["2020-01-02", "2021-03-04"]),
        (["-00", "12"], ["-00", "12"]),
        (["-0", "12"], ["-0", "12"]),
        (["+00", "-05"], ["+00", "-05"]),
        (["003012.50", "123012.25"], ["003012.50", "123012.25"]),
        (["010.6847", "-00.5"], [10.6847, -0.5]),
        (["1237648703516311675", "1.23765E+18"], ["1237648703516311675", "1.23765E+18"]),
        (["+5", "-3", "0"], [5, -3, 0]),
        (["01.5", "NA", "inf"], [1.5, None, np.inf]),
        (["True", "", "false"], [True, None, False]),
        (["NA", "Sb", "null"], ["NA", "Sb", None]),
        (["null", "null"], [None, None]),
        (['"1,2"', '"3,4"'], ["1,2", "3,4"]),
        (['5"', "#4"], ['5"', "#4"]),
    ],
)
def test_cell_types(saved, cells, expected):
    column = read(saved("r,x\n" + "".join(f"1.5,{cell}\n" for cell in cells)))["x"].tolist()
    assert column == expected
    assert list(map(type, column)) == list(map(type, expected))


def test_a_type_may_change_far_down_the_file(saved):
    table = read(saved("a,b\n" + f"{10**17},1.5\n" * 250_000 + "0.5,x\n"))
    assert (table["a"][-1], table["b"][0], table["b"][-1]) == (0.5, "1.5", "x")


def test_repeated_and_blank_names(saved):
    table = read(saved(",z,z,r\n0,17.5,0.1,16\n"))
    assert values(table) == {"col0": [0], "z": [17.5], "z_1": [0.1], "r": [16]}


@pytest.mark.parametrize("text", ["a,b", "a,b\n", "#Table1\na,b\n", "#a,b\n", "Title\na,b\n"])
def test_header_only(saved, text):
    assert values(read(saved(text))) == {"a": [], "b": []}


def test_one_column(saved):
    assert values(read(saved("name\nNGC 1\nNGC 2\n"))) == {"name": ["NGC 1", "NGC 2"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("#Table1\n", "only comments"),
        (CLEAN + "12,x", "2 values for 4 columns: '12,x'"),
        (CLEAN + "1,x,2,3,4\n", "5 values for 4 columns"),
        ("a,b\n1,2,3\n4,5,6\n", "3 values for 2 columns"),
        ("a,b,c\nx,y\nz,w\n", "2 values for 3 columns"),
        ("1.5,2\n3,4\n", "column names"),
        ("r\n17,5\n16,25\n", "column names"),
        ('a,b\n1,"x\n2,y\n', "never closes"),
        ("a;b\n1,5;1.200\n", "commas in column 'a' but points in 'b'"),
        ("a\tb\nx\t1,234\n", "decimals or thousands"),
        ("name\nGöttingen\n".encode("latin-1"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "ended before"),
        ("<!DOCTYPE html>\n<p>Busy</p>", "web page"),
    ],
)
def test_bad_files_name_the_cause(saved, content, cause):
    with pytest.raises(ReadError, match=rf"galaxies\.csv: .*{cause}"):
        read(saved(content))


def test_relative_paths_start_at_the_file(saved, tmp_path, monkeypatch):
    saved("image,spectrum,note\na.jpg,/data/s.fits,b.jpg\n,sub/t.fits,c.jpg\n")
    monkeypatch.chdir(tmp_path.parent)
    assert values(read(f"{tmp_path.name}/galaxies.csv")) == {
        "image": [str(tmp_path / "a.jpg"), None],
        "spectrum": ["/data/s.fits", str(tmp_path / "sub/t.fits")],
        "note": ["b.jpg", "c.jpg"],
    }


@pytest.mark.parametrize("delimiter", "|;\t")
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_vizier(saved, delimiter, newline):
    path = saved(VIZIER.replace("|", delimiter).replace("\n", newline), "asu.tsv")
    with pytest.warns(MorphnetWarning, match=r"2 tables.*X/1/b"):
        first = read(path)
    assert values(first) == {
        "ID": ["12", "13"],
        "DE": ["+49 21.4", "-02 54.3"],
        "Size": [5.2, None],
    }
    assert (first["Size"].unit, first["Size"].description) == ("arcmin", "Diameter")
    assert first["DE"].unit is None
    for choice in (1, "1", "X/1/b", "b"):
        assert values(read(path, table=choice)) == {"N": [7], "VT": [16.2]}
    with pytest.raises(ReadError, match=r"no table 2.*X/1/a"):
        read(path, table=2)


@pytest.mark.parametrize("name", ["gals.dat", "ReadMe", ""])
def test_cds(saved, tmp_path, name):
    saved(README, "ReadMe")
    saved("NGC 1 12.5\nM 31\n", "gals.dat")
    table = read(tmp_path / name)
    assert values(table) == {"Name": ["NGC 1", "M 31"], "rmag": [12.5, None]}
    assert table["rmag"].unit == "mag"


def test_cds_with_rows_or_files_missing(saved):
    with pytest.raises(ReadError, match="no data file"):
        read(saved(README, "ReadMe"))
    with pytest.warns(MorphnetWarning, match=r"1 rows.*lists 2"):
        read(saved("NGC 1 12.5\n", "gals.dat"))
    assert values(read(saved("a b\n1 2\n", "other.dat"))) == {"a": [1], "b": [2]}


def test_a_very_wide_csv_reads_back(tmp_path):
    rows = [[f"flux_{index}" for index in range(8000)], *[["0.12345678901234567"] * 8000] * 2]
    (tmp_path / "a.csv").write_text("\n".join(map(",".join, rows)))
    assert len(read(tmp_path / "a.csv").colnames) == 8000


@pytest.mark.parametrize(
    "top",
    [
        "id,r50,name\nnone,arcmin,\n",
        "id,r50,name\n-,[arcmin],text\n--,-------,----\n",
        "# id,r50,name\n# -,(arcmin),-\n",
        "My galaxies\n\n# id,r50,name\n# ,arcmin,\n",
    ],
)
def test_a_line_of_units_below_the_names(top, tmp_path):
    (path := tmp_path / "t.csv").write_text(top + "1237648704585662641,0.25,m\n2,0.5,s\n")
    table = read(path)
    assert table.as_array().tolist() == [(1237648704585662641, 0.25, "m"), (2, 0.5, "s")]
    assert [column.unit for column in table.itercols()] == [None, "arcmin", None]


@pytest.mark.parametrize("first", ["NA,NA,m", "null,nan,deg", ",,s", "lost,saturated,m"])
def test_a_first_row_without_numbers_is_not_taken_for_units(first, tmp_path):
    (path := tmp_path / "t.csv").write_text(f"id,r50,name\n{first}\n2,0.5,s\n3,0.5,s\n")
    assert len(read(path)) == 3


def test_comments_above_the_rows_are_kept(saved):
    assert read(saved("# z = 0.02\n#\n" + CLEAN)).meta["comments"] == ["z = 0.02", ""]


@pytest.mark.parametrize(
    ("rows", "names"),
    [
        ("#1,1.5\n#2,2.5\n", ["#1", "#2"]),
        ('"#1",1.5\nb,2\n', ["#1", "b"]),
        ("#N/A,1.5\n2,2\n", [None, 2]),
    ],
)
def test_rows_that_only_look_like_comments(saved, rows, names):
    assert read(saved("name,r\n" + rows))["name"].tolist() == names


@pytest.mark.parametrize("form", ["ipac", "mrt", "cds", "latex", "aastex"])
@pytest.mark.parametrize("newline", ["\n", "\r", "  \r\n"])
def test_astropys_text_formats_are_recognised(saved, form, newline):
    names = MaskedColumn(["NGC 1", "x", "M 31"], mask=[0, form == "ipac", 0])
    table = Table({"objID": [1237648704585662641, 2, 3], "name": names, "r": [17.25, 9.5, -0.5]})
    table.write(text := StringIO(), format=f"ascii.{form.replace('cds', 'mrt')}")
    content = text.getvalue()
    content = content[content.index("Byte-by") :] if form == "cds" else content
    assert values(read(saved(content.replace("\n", newline) + " ", "a.txt"))) == values(table)


@pytest.mark.parametrize("form", ["latex", "aastex"])
def test_latex_units_as_astropy_writes_them(saved, form):
    table = Table({"n": ["a b", "c"], "g": [1.5, 2.5], "v": [7, 8]}, units=[None, "mag", "km/s"])
    table.write(text := StringIO(), format=f"ascii.{form}")
    back = read(saved(text.getvalue(), "a.tex"))
    assert values(back) == values(table)
    assert [column.unit for column in back.itercols()] == [None, "mag", "km/s"]


@pytest.mark.parametrize(
    "frame",
    [
        "\\begin{tabular}{lcc}\nName & g & v \\\\\n & (mag) & (km s$^{-1}$) \\\\\n"
        "(1) & (2) & (3) \\\\\n\\hline\nROWS\\end{tabular}\n",
        "\\begin{deluxetable*}{lcc}\n\\tablecaption{Sample}\n\\tablehead{ % names\n"
        "\\colhead{Name} & \\colhead{g} &\n\\colhead{v} \\\\\n"
        "\\colhead{} & \\colhead{(mag)} & \\colhead{(km s$^{-1}$)}\n}\n\\colnumbers\n"
        "\\startdata\nROWS\\enddata\n\\end{deluxetable*}\n",
    ],
)
def test_latex_as_authors_type_it(saved, frame):
    rows = "NGC 1 & 14.5 & $-$30 \\\\\nNGC 2 & 16.25 & \\nodata \\\\\n"
    table = read(saved(frame.replace("ROWS", rows), "a.tex"))
    assert values(table) == {"Name": ["NGC 1", "NGC 2"], "g": [14.5, 16.25], "v": [-30, None]}
    assert [column.unit for column in table.itercols()] == [None, "mag", "km/s"]


def test_rdb_types_are_not_units(saved):
    table = read(saved("# made up\nname\tr\n8S\tN\n007\t1.5\nM 31\t\n", "a.rdb"))
    assert values(table) == {"name": ["007", "M 31"], "r": [1.5, None]}
    assert table["r"].unit is None


def test_sextractor(saved):
    head = "#   1 NUMBER   Running number\n#   2 MAG_APER Magnitudes [mag]\n#   4 FLAGS   Flags\n"
    table = read(saved(head + " 1 15.5 15.25 0\n 2 16.5 16.25 3\n", "a.cat"))
    assert table.colnames == ["NUMBER", "MAG_APER", "MAG_APER_1", "FLAGS"]
    assert (tuple(table[1]), table["MAG_APER"].unit) == ((2, 16.5, 16.25, 3), "mag")


def test_a_format_overrules_the_guess(saved):
    path = saved("a;b,c\n1;2,3\n4;5,6\n")
    assert values(read(path))["a"] == [1, 4]
    assert values(read(path, format="csv")) == {"a;b": ["1;2", "4;5"], "c": [3, 6]}
    bare = read(saved("007 1.5\n008 2.5\n", "a.fits"), format="ascii.no_header")
    assert values(bare) == {"col1": ["007", "008"], "col2": [1.5, 2.5]}
    with pytest.raises(OptionError, match=r"ipac.*not 'xls'"):
        read(path, format="xls")


def test_cds_dashes_signs_and_misplaced_columns(saved):
    saved(README.replace("? Magnitude", "Magnitude"), "ReadMe")
    assert read(saved("NGC 1  ---\nM 31  12.5\n", "gals.dat"))["rmag"].tolist() == [None, 12.5]
    with pytest.raises(ReadError, match="should hold numbers"):
        read(saved("NGC 1234 12.5\nM 31  12.5\n", "gals.dat"))
    saved(README.replace("F4.1", "I4  "), "ReadMe")
    assert read(saved("NGC 1  -00\nM 31   +05\n", "gals.dat"))["rmag"].tolist() == ["-00", "+05"]
    assert read(saved("NGC 1   00\nM 31   -05\n", "gals.dat"))["rmag"].tolist() == [0, -5]
