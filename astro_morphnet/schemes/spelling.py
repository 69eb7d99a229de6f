"""Reading Hubble types as catalogues spell them."""

import functools
import math
import re

from ..errors import LabelError
from ..tables import BLANKS
from .stages import STAGES

#: Numbers that catalogues use for "unclassified" or for a type off the sequence.
SPECIAL_CODES = frozenset({11, 90, 98, 99, 99.9, 99.99, 999, -9, -9.9, -99, -999, -9999})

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
# RC3's code has one character each for outer ring, class, family, variety and stage.
_RC3 = re.compile(
    r"(?P<compact>C)?(?(compact)|[.RP])(?:"
    r"(?P<elliptical>E)(?P<giant>\+)?[.0-7+]*"
    r"|(?P<lenticular>L)(?:[.ABX?*$](?:[.RST?*$](?P<sign>[-0+])?)?)?"
    r"|S[.ABX][.RST](?P<digit>\d)"
    r"|(?P<irregular>I)[.ABX][.RST]9"
    r"|[SIP][.ABX?*$0]?[.RST0]?0?"
    r")[.P*?$/]*"
)


def parse_type(label: str | float) -> float:
    """Give the T of a number or of a type such as ``"SAB(rs)c"``, ``"E-S0"`` or ``".SBS4.."``.

    Blanks, special codes and types without a stage (``"S?"``, ``"dE"``, ``"I0"``) give NaN.
    Anything else raises `~astro_morphnet.LabelError`.
    """
    text = str(label).strip().replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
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
    if code["lenticular"]:
        return {"-": -3.0, "+": -1.0}.get(code["sign"], -2.0)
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
