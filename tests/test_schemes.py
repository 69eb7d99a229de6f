import numpy as np
import pytest
from astropy.table import Column, MaskedColumn

import astro_morphnet as morphnet
from astro_morphnet import schemes
from astro_morphnet.schemes import parse_type, read_labels

SPELLINGS = {
    -6: ["cE", "CE.2...", "cE2"],
    -5: [
        "E",
        "E3",
        "E0",
        "E0-1",
        "E5 pec",
        "E?",
        ".E.1...",
        ".E...P*",
        "e",
        "DE.3...",
        "E D",
        "-5.0",
        "\u22125",
    ],
    -4: ["cD", "E+", "E+2", ".E+2..."],
    -3: ["E-S0", "E/S0", "S0-", "SA0^-^", "SAB0-:", ".LA.-*.", "E/SB0"],
    -2: ["S0", "SB0", "SA(r)0^0^", "S0_1", ".L.....", ".LBR0..", ".L...?.", "s0"],
    -1: ["S0+", "(R)SB(r)0^+", "RLAR+.."],
    0: ["S0/a", "S0-a", "S0a", "SB(s)0/a", "S0/Sa", ".SBS0..", "0"],
    1: ["Sa", "SBa", "(R')SAB(rs)a pec", "SABa"],
    2: ["Sab", "SBab", "SA(s)ab", "Sa-b", "SABab"],
    3: ["Sb", "SAb", "PSXT3..", "SB(r)b I-II", ".S.3*P/", "Sb C", "3 D", "sb"],
    4: ["SBbc", "Sbc", "Sb/c", "Sb-Sc", ".SBS4..", ".SBS4", "SBBC"],
    5: [
        "SAB(rs)c",
        "Sc",
        "SBc:",
        "SBc D",
        "SBc D 2003A&A...412...45P",
        "SA(s)c? edge-on",
        "Sc: sp",
        ".SAS5*/",
        " Sc ",
        "SC",
    ],
    6: ["Scd", "SBcd"],
    7: ["Sd", ".SB7?P/"],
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
        ".RING..",
        ".L?....",
        ".LB?...",
        ".E?....",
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
    read = read_labels([0, 2.5, -1, 99.99], "shimasaku")[1]
    np.testing.assert_array_equal(read, [-5, 2, np.nan, np.nan])


def test_own_labels_ignore_what_is_masked():
    labels = MaskedColumn([b"star", b"galaxy ", b"junk", b""], mask=[0, 0, 1, 0])
    scheme, positions = read_labels(labels, "unordered")
    assert scheme.classes == ("galaxy", "star")
    np.testing.assert_array_equal(positions, [1, 0, np.nan, np.nan])


def test_own_order_is_kept():
    assert read_labels(["a", "k"], ["k", "g", "f", "a"])[1].tolist() == [3, 0]
    assert read_labels([10.0, 2.0, 1.0], "ordered")[0].classes == ("1", "2", "10")


def test_a_few_unreadable_labels_are_left_out_but_many_are_an_error():
    with pytest.warns(morphnet.MorphnetWarning, match="'oops'"):
        assert np.isnan(read_labels(["Sa"] * 9 + ["oops"])[1]).sum() == 1
    with pytest.raises(morphnet.LabelError, match="scheme='unordered'"):
        read_labels(["star", "galaxy"])


def test_labels_that_differ_only_in_case_are_refused():
    with pytest.raises(morphnet.LabelError, match="letter case"):
        read_labels(["Star", "star", "galaxy"], "unordered")


def test_spirals_without_stages_are_not_dropped_quietly():
    with pytest.raises(morphnet.LabelError, match="'Spiral'"):
        read_labels(["Elliptical", "Lenticular", "Spiral"])
    assert np.isnan(read_labels(["Sa", "Sc", "S?"])[1]).sum() == 1


def test_none_can_be_a_class():
    labels = np.array(["None", "weak", None], object)
    assert read_labels(labels, "unordered")[0].classes == ("None", "weak")


RANDOM = np.random.default_rng(0)
NOT_T = {
    "SAMI's codes": [0, 0.5, 1, 1.5, 2, 2.5, 3, 5, -9],
    "yes or no": [0, 1],
    "a sign": [-1, 1],
    "one to five": [1, 2, 3, 4, 5],
    "one to seven": range(1, 8),
    "Shimasaku's": [-1, *np.arange(0, 6.5, 0.5)],
    "ten classes": range(10),
    "SDSS's star and galaxy": [3, 6],
    "vote fractions": RANDOM.random(100),
    "magnitudes": RANDOM.normal(15, 1, 100),
    "absolute magnitudes": RANDOM.normal(-20, 1, 100),
    "masses of dwarfs": RANDOM.uniform(7, 10, 100).round(1),
    "noisy fluxes": RANDOM.exponential(2, 100) - 0.1,
    "whole-number errors": [*range(11)] * 3 + [15, 20, 30],
    "Sersic indices": RANDOM.uniform(0.5, 8, 100).round(1),
    "star formation rates": RANDOM.uniform(-4, 1.5, 100),
}


@pytest.mark.parametrize("kind", NOT_T)
@pytest.mark.parametrize("scheme", [None, "classes"])
def test_numbers_that_may_not_be_t_are_refused(kind, scheme):
    with pytest.raises(morphnet.LabelError, match=r"scheme=\{"):
        read_labels(np.tile(NOT_T[kind], 10), scheme)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("label", range(-5, 11)),
        ("label", [-5, -3, -2, 0]),
        ("label", range(1, 10)),
        ("label", range(11)),
        ("label", RANDOM.uniform(-3, 7, 100)),
        ("label", RANDOM.uniform(-1.6, 4.1, 100)),
        ("T", RANDOM.uniform(-0.5, 2, 100)),
        ("T_nair", range(1, 8)),
        ("TType", [3, 4, 5]),
        ("t", RANDOM.uniform(0.5, 9, 100)),
    ],
)
def test_real_samples_are_t_even_at_one_end_of_the_sequence(name, values):
    column = Column(np.tile(values, 10), name)
    scheme, t = read_labels(column)
    assert scheme.has_t
    np.testing.assert_array_equal(t, column)


def test_doubtful_numbers_are_t_only_if_the_user_says_so():
    column = Column(np.tile([1, 2, 3, 4, 5], 10), "T")
    with pytest.raises(morphnet.LabelError, match=r"in 'T' run from 1 to 5.*scheme='t'"):
        read_labels(column)
    np.testing.assert_array_equal(read_labels(column, "t")[1], column)


def test_codes_are_mapped_to_t_and_the_rest_counted():
    codes = MaskedColumn([0, 1, 2, 3, 5, 5, -9, 7.0, 8], mask=[0] * 8 + [1])
    with pytest.warns(morphnet.MorphnetWarning, match="3 labels, such as '-9', '5',"):
        scheme, t = read_labels(codes, {0: "E", "1.0": "S0", 2: 2, "3": 6.5, 7: None})
    assert scheme.name == "t"
    np.testing.assert_array_equal(t, [-5, -2, 2, 6.5, *[np.nan] * 5])
    with pytest.raises(morphnet.LabelError, match="keys must be the codes"):
        read_labels(codes, {"E": 0})
    with pytest.raises(morphnet.LabelError, match="'20' is not a T"):
        read_labels(codes, {0: 20})
    with pytest.raises(morphnet.LabelError, match="'Spiral' has no T"):
        read_labels(codes, {0: "E", 1: "Spiral"})


def test_labels_are_placed_on_a_models_scheme():
    t, shimasaku, classes = (read_labels([], name)[0] for name in ("t", "shimasaku", "classes"))
    own = read_labels([], ["k", "g", "a"])[0]
    codes = [0, 6] * 10
    with pytest.raises(morphnet.LabelError, match="may not be T"):
        read_labels(codes, onto=t)
    assert read_labels(codes, onto=shimasaku)[1][:2].tolist() == [-5, 10]
    assert read_labels(codes, "t", onto=shimasaku)[1][:2].tolist() == [0, 6]
    assert read_labels(codes, {0: "E", 6: "Sc"}, onto=classes)[1][:2].tolist() == [0, 3]
    assert read_labels(["Sa+Sb", "Irr", "S0/a"], onto=classes)[1].tolist() == [2, 4, 1]
    assert read_labels(["a", "k"], "unordered", onto=own)[1].tolist() == [2, 0]
    for scheme, onto in (("ordered", t), ("t", own)):
        with pytest.raises(morphnet.OptionError, match="model's classes"):
            read_labels(codes, scheme, onto=onto)


def test_hyperledas_letters_keep_their_own_meaning_and_no_one_elses():
    letters = ["Scd", "Sd", "SABb"]
    assert read_labels(letters)[1].tolist() == [6, 7, 3]
    assert read_labels(letters, "hyperleda")[1].tolist() == [7, 8, 3.5]
    with pytest.warns(morphnet.MorphnetWarning, match="HyperLeda"):
        assert read_labels([*letters, "S0-a"])[1].tolist() == [7, 8, 3.5, -0.5]
    assert read_labels([*letters, "S0-a"], "t")[1].tolist() == [6, 7, 3, 0]
    assert read_labels([*letters, "S0-a", "Sdm"])[1].tolist() == [6, 7, 3, 0, 8]


def survey(shared_data, name):
    return morphnet.read(shared_data / "surveys" / f"{name}.csv.gz")


def test_samis_classes_are_not_t(shared_data):
    with pytest.raises(morphnet.LabelError, match="may not be T"):
        read_labels(survey(shared_data, "sami")["type"])


def test_rc3s_codes_give_its_own_t_or_none(shared_data):
    rc3 = survey(shared_data, "rc3")
    ours, own = (read_labels(rc3[name])[1] for name in ("MORPH_TYPE", "HUBBLE_STAGE"))
    assert np.isnan(ours[np.isnan(own)]).all()
    assert np.isfinite(ours[np.isfinite(own)]).mean() > 0.995
    # RC3's T is a mean over sources, and its code is one source's.
    assert np.mean(np.abs(ours - own) > 0.5) < 0.005


@pytest.mark.parametrize("name", ["hyperleda", "dustpedia"])
def test_hyperledas_letters_give_its_own_t(shared_data, name):
    table = survey(shared_data, name)
    with pytest.warns(morphnet.MorphnetWarning, match="HyperLeda"):
        ours = read_labels(table["type"])[1]
    own = read_labels(table["t"])[1]
    for letters in set(table["type"][np.isfinite(ours)]):
        assert abs(np.mean((ours - own)[table["type"] == letters])) < 0.4


CODES = {0: "E", 1: "S0", 2: 2, 3: 6}
VERBS = {
    "train": lambda table, **scheme: morphnet.train(table, "code", backend="linear", **scheme),
    "cross_validate": lambda table, **scheme: morphnet.cross_validate(
        table, "code", backend="linear", **scheme
    ),
    "evaluate": lambda table, **scheme: morphnet.evaluate("catalogue", table, "code", **scheme),
    "recalibrate": lambda table, **scheme: morphnet.load_model("catalogue").recalibrate(
        table, "code", **scheme
    ),
    "compare_experts": lambda table, **scheme: morphnet.compare_experts(
        table, ["code"], model="catalogue", **scheme
    ),
    "consensus": lambda table, **scheme: morphnet.consensus(table, ["code"], **scheme),
}


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_asks_about_codes_and_takes_their_map(galaxies, verb):
    galaxies["code"] = np.digitize(galaxies["T_simulated"], [-3.5, 0.5, 4.5])
    with pytest.raises(morphnet.LabelError, match="may not be T"):
        VERBS[verb](galaxies)
    VERBS[verb](galaxies, scheme=CODES)


def test_a_model_of_mapped_codes_gives_t(galaxies):
    galaxies["code"] = np.digitize(galaxies["T_simulated"], [-3.5, 0.5, 4.5])
    mapped = VERBS["train"](galaxies, scheme=CODES)
    galaxies["code"] = np.array([-5, -2, 2, 6])[galaxies["code"]]
    ours, direct = (morphnet.classify(galaxies, m) for m in (mapped, VERBS["train"](galaxies)))
    np.testing.assert_array_equal(ours["t_type"], direct["t_type"])


def test_a_chosen_scheme_takes_its_labels_as_they_are():
    assert schemes.choose_scheme("t", None).read([1, 2] * 10).tolist() == [1, 2] * 10
    assert schemes.choose_scheme(["k", "a"]).read(["a"]).tolist() == [1]
