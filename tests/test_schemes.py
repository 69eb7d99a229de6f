import numpy as np
import pytest
from astropy.table import MaskedColumn

import astro_morphnet as morphnet
from astro_morphnet import schemes
from astro_morphnet.schemes import choose_scheme, parse_type

SPELLINGS = {
    -6: ["cE", "CE.2...", "cE2"],
    -5: ["E", "E3", "E0", "E0-1", "E5 pec", "E?", ".E.1...", ".E...P*", "e", "-5.0", "\u22125"],
    -4: ["cD", "E+", "E+2", ".E+2..."],
    -3: ["E-S0", "E/S0", "S0-", "SA0^-^", "SAB0-:", ".LA.-*.", "E/SB0"],
    -2: ["S0", "SB0", "SA(r)0^0^", "S0_1", ".L.....", ".LBR0..", ".L...?.", "s0"],
    -1: ["S0+", "(R)SB(r)0^+", "RLAR+.."],
    0: ["S0/a", "S0-a", "S0a", "SB(s)0/a", "S0/Sa", ".SBS0..", "0"],
    1: ["Sa", "SBa", "(R')SAB(rs)a pec", "SABa"],
    2: ["Sab", "SBab", "SA(s)ab", "Sa-b", "SABab"],
    3: ["Sb", "SAb", "PSXT3..", "SB(r)b I-II", "sb"],
    4: ["SBbc", "Sbc", "Sb/c", "Sb-Sc", ".SBS4..", ".SBS4", "SBBC"],
    5: ["SAB(rs)c", "Sc", "SBc:", "SA(s)c? edge-on", "Sc: sp", ".SAS5*/", " Sc ", "SC"],
    8: ["Sdm", "SB(s)dm"],
    9: ["Sm", "SBm", ".SBS9.."],
    10: ["Im", "IB(s)m", "Irr", "I", "IAB", "dIrr", ".IBS9..", ".I..9*.", "IRR"],
}


@pytest.mark.parametrize(("text", "t"), [(s, t) for t, texts in SPELLINGS.items() for s in texts])
def test_catalogue_spellings(text, t):
    assert parse_type(text) == t


@pytest.mark.parametrize(
    "text",
    [
        11,
        90,
        99,
        "99.0",
        -999,
        "",
        "null",
        "S",
        "S?",
        "SB",
        "dE",
        "dE2,N",
        "I0",
        "Pec",
        ".I.0...",
        ".S?....",
        ".P.....",
    ],
)
def test_codes_that_are_not_stages(text):
    assert np.isnan(parse_type(text))


@pytest.mark.parametrize("text", ["star", "Sx", "SBC", 15, "E9"])
def test_unreadable_types_are_errors(text):
    with pytest.raises(morphnet.LabelError):
        parse_type(text)


def test_stage_names_round_trip():
    assert [parse_type(name) for name in schemes.t_to_hubble(schemes.STAGES)] == list(range(-6, 11))


def test_an_edge_joins_the_later_class():
    t = [-3.6, -3.5, 0.4, 0.5, 4.5, 8.4, 8.5, 11, np.nan]
    expected = ["E", "S0", "S0", "Sa+Sb", "Sc+Sd", "Sc+Sd", "Irr", "", ""]
    assert schemes.t_to_class(t).tolist() == expected


def test_shimasaku_types_follow_balls_table():
    t = [-5, -2, 1, 3, 5, 8, 10]
    assert schemes.shimasaku_to_t(range(7)).tolist() == t
    assert schemes.t_to_shimasaku(t).tolist() == list(range(7))
    read = choose_scheme("shimasaku", None).read([0, 2.5, -1, 99.99])
    np.testing.assert_array_equal(read, [-5, 2, np.nan, np.nan])


def test_own_labels_ignore_what_is_masked():
    labels = MaskedColumn([b"star", b"galaxy ", b"junk", b""], mask=[0, 0, 1, 0])
    scheme = choose_scheme("unordered", labels)
    assert scheme.classes == ("galaxy", "star")
    np.testing.assert_array_equal(scheme.read(labels), [1, 0, np.nan, np.nan])


def test_own_order_is_kept():
    assert choose_scheme(["k", "g", "f", "a"], None).read(["a", "k"]).tolist() == [3, 0]
    assert choose_scheme("ordered", [10.0, 2.0, 1.0]).classes == ("1", "2", "10")


def test_a_few_unreadable_labels_are_left_out_but_many_are_an_error():
    scheme = choose_scheme("t", None)
    with pytest.warns(morphnet.MorphnetWarning, match="'oops'"):
        assert np.isnan(scheme.read(["Sa"] * 9 + ["oops"])).sum() == 1
    with pytest.raises(morphnet.LabelError, match="scheme='unordered'"):
        scheme.read(["star", "galaxy"])


def test_labels_that_differ_only_in_case_are_refused():
    with pytest.raises(morphnet.LabelError, match="letter case"):
        choose_scheme("unordered", ["Star", "star", "galaxy"])


def test_spirals_without_stages_are_not_dropped_quietly():
    with pytest.raises(morphnet.LabelError, match="'Spiral'"):
        choose_scheme("t", None).read(["Elliptical", "Lenticular", "Spiral"])
    assert np.isnan(choose_scheme("t", None).read(["Sa", "Sc", "S?"])).sum() == 1


def test_none_can_be_a_class():
    labels = np.array(["None", "weak", None], object)
    assert choose_scheme("unordered", labels).classes == ("None", "weak")
