"""Reading Hubble types as catalogues spell them."""

import functools
import math
import re

from ..errors import LabelError
from ..tables import BLANKS
from .stages import STAGES

#: Numbers that catalogues use for "unclassified" or for a type off the sequence.
SPECIAL_CODES = frozenset({11, 90, 98, 99, 99.9, 99.99, 999, -9, -9.9, -99, -999, -9999})

#: HyperLeda's letters, each at the middle of the range of its own T that it covers. It has no Sdm,
#: so its late stages lie later than de Vaucouleurs', and it cuts SABab, SABbc and SABcd short.
HYPERLEDA = {
    **{"E": -5.0, "E-S0": -3.0, "S0": -2.0, "S0-a": -0.5, "E?": math.nan, "S?": math.nan},
    **{"Sa": 1.0, "Sab": 2.0, "Sb": 3.0, "Sbc": 4.0, "Sc": 5.5, "Scd": 7.0, "Sd": 8.0},
    **{"SBa": 1.0, "SBab": 2.0, "SBb": 3.0, "SBbc": 4.0, "SBc": 5.5, "SBcd": 7.0, "SBd": 8.0},
    **{"SABa": 1.5, "SABb": 3.5, "SABc": 6.0, "SABd": 8.0},
    **{"Sm": 9.0, "SBm": 9.0, "SABm": 9.0, "I": 10.0, "IB": 10.0, "IAB": 10.0},
}

_SPIRAL_STAGES = ("a", "ab", "b", "bc", "c", "cd", "d", "dm", "m")
_OFF_THE_SEQUENCE = (
    *("", "S", "SA", "SB", "SAB", "Sp", "Spiral", "I0", "IA0", "IB0", "cI", "P", "Merger"),
    *("dE", "dS0", "dSB0", "dSph", "BCD"),
)
_REMARKS = re.compile(
    r"\([^)]*\)|\[[^]]*\]"  # rings and lenses
    r"|(?i:peculiar|pec\.?|edge-on)|(?<=[\s:?])(?:sp|p)$"
    r"|(?<=\s)[IV]+(?:[-.][IV\d]+)?$"  # luminosity class
    r"|[\s:?^_*]|\.\.\.$"
)
# SIMBAD follows a type with its quality, A to E, and its reference.
_QUALITY = re.compile(r"\s+[A-E](?:\s+(?:~|\d{4}\S{15}))?$")
# RC3's code has one character each for outer ring, class, family, variety and stage. A doubt in
# place of the family, the variety or the stage means that RC3 gives no T.
_RC3 = re.compile(
    r"(?:(?P<compact>C)|D(?=E\.)|[.RP])(?:"
    r"(?P<elliptical>E)(?P<giant>\+)?(?!\?)[.0-7+]*"
    r"|(?(compact)(?!))(?:"
    r"(?P<lenticular>L)(?![.ABX]?[.RST]?[?*$])(?:[.ABX](?:[.RST](?P<sign>[-0+])?)?)?"
    r"|L[.ABX?*$][.RST?*$](?P<doubted>[-0+])"
    r"|S[.ABX?*$][.RST?*$]?(?P<digit>\d)"
    r"|(?P<irregular>I)[.ABX?*$][.RST?*$]9"
    r"|[ELSIP][.ABX?*$0]?[.RST0]?0?|RING[.ABC]?"
    r"))[.P*?$/]*"
)


def parse_type(label: str | float, *, hyperleda: bool = False) -> float:
    """Convert a number, or a Hubble type as catalogues spell it, to T.

    Parameters
    ----------
    label : str or float
        A T, a type such as ``"SAB(rs)c"`` or ``"E-S0"``, or RC3's code, such as ``".SBS4.."``.
    hyperleda : bool, optional
        Read letters as HyperLeda and OpenNGC mean them, where Scd is 7 and not 6.

    Returns
    -------
    float
        T, or NaN for a blank, a special code, or a type with no stage, such as ``"S?"``.

    Raises
    ------
    LabelError
        If the label is none of these.

    Examples
    --------
    >>> from astro_morphnet.schemes import parse_type
    >>> parse_type("(R')SAB(rs)c pec"), parse_type(".SBS4.."), parse_type("dE")
    (5.0, 4.0, nan)
    >>> parse_type("Scd"), parse_type("Scd", hyperleda=True)
    (6.0, 7.0)
    """
    text = str(label).strip().replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    text = _QUALITY.sub("", text)
    if hyperleda and text in HYPERLEDA:
        return HYPERLEDA[text]
    if text.lower() in BLANKS:
        return math.nan
    # Stricter than float(), which would take "E1"-like types with a digit in front.
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]\d+)?[:?]?", text):
        t = _number(float(text.rstrip(":?")))
    elif code := _RC3.fullmatch(text):
        t = _rc3_stage(code)
    else:
        t = _lettered(_REMARKS.sub("", text))
    if t is None:
        raise LabelError(f"{label!r} is not a T from -6 to 10 or a Hubble type such as 'SBbc'.")
    return t


def _number(t: float) -> float | None:
    if STAGES[0] <= t <= STAGES[-1]:
        return t
    return math.nan if round(t, 2) in SPECIAL_CODES else None


def _rc3_stage(code: re.Match[str]) -> float:
    if code["elliptical"]:
        return -6.0 if code["compact"] else -4.0 if code["giant"] else -5.0
    if code["lenticular"] or code["doubted"]:
        return {"-": -3.0, "+": -1.0}.get(code["sign"] or code["doubted"], -2.0)
    if code["irregular"]:
        return 10.0
    return float(code["digit"] or "nan")


def _lettered(text: str) -> float | None:
    # Flattening (E3, E0-1), nuclei (dE2,N) and Sandage's S0 subtypes do not change the stage.
    text = re.sub(r"(?i)^([cd]?E\+?|S[AB]*0)[0-7](?:[-/][0-7])?(?:,?N)?(?![0-9])", r"\1", text)
    t = _look_up(text)
    if t is None and (pair := re.fullmatch(r"(.+?)[-/](.+)", text)):
        first, second = _look_up(pair[1]), _look_up(pair[2])
        second = _look_up("S" + pair[2]) if second is None else second
        if first is not None and second is not None:
            return (first + second) / 2
    return t


def _look_up(text: str) -> float | None:
    spellings = _spellings()
    text = text.capitalize() if text.islower() and text[0] in "esi" else text
    if text in spellings:
        return spellings[text]
    # In capitals "SBC" could be Sbc or SBc, so another case counts only if it has one reading.
    readings = {t for name, t in spellings.items() if name.lower() == text.lower()}
    return readings.pop() if len(readings) == 1 else None


@functools.cache
def _spellings() -> dict[str, float]:
    stages = dict.fromkeys(_OFF_THE_SEQUENCE, math.nan)
    stages |= {"cE": -6, "E": -5, "Elliptical": -5, "E+": -4, "cD": -4, "Lenticular": -2}
    stages |= dict.fromkeys(("Ir", "Irr", "Irregular", "dI", "dIm", "dIrr"), 10)
    for bar in ("", "A", "B", "AB"):
        lenticular = f"S{bar}0"
        stages |= {f"E{joint}{lenticular}": -3 for joint in ("", "-", "/")}
        stages |= {lenticular + sign: t for sign, t in (("-", -3), ("", -2), ("o", -2), ("+", -1))}
        stages |= {lenticular + joint + a: 0 for joint in ("", "-", "/") for a in ("a", f"S{bar}a")}
        stages |= {f"S{bar}{letters}": t for t, letters in enumerate(_SPIRAL_STAGES, start=1)}
        stages |= {f"I{bar}": 10, f"I{bar}m": 10}
    return {name: float(t) for name, t in stages.items()}
