"""Schemes, and reading a column of labels in one."""

import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import LabelError, MorphnetWarning, OptionError
from ..tables import BLANKS, as_text, unmask
from .spelling import HYPERLEDA, SPECIAL_CODES, parse_type
from .stages import CLASS_OF_STAGE, CLASSES, STAGE_NAMES, STAGES, class_index, shimasaku_to_t

#: What the ``scheme`` argument of `read_labels`, and of the verbs, may be.
SchemeLike: TypeAlias = str | Sequence[Any] | Mapping[Any, str | float | None] | None

T_SCHEMES = ("t", "hubble", "shimasaku")
MAX_CLASSES = 200
# Among a user's own labels, "none" is a class, as in bar strength.
_MISSING = BLANKS - {"none"} | {"-99", "-999", "-9999"}
_NAMED_T = re.compile(r"(?i)(?<![a-z0-9])(t|ttype|stage)(?![a-z0-9])")
# The range of fewer numbers than this says nothing about their scale.
_FEWEST_TO_JUDGE = 10


@dataclass(frozen=True)
class Scheme:
    """The scale that a model predicts on.

    Attributes
    ----------
    name
        ``t``, ``hubble``, ``shimasaku``, ``classes`` (the five), ``ordered`` or ``unordered``.
    outcomes
        What the model gives a probability for: the stages, or else the labels.

    Examples
    --------
    >>> scheme = morphnet.load_model("catalogue").scheme
    >>> scheme.has_t, scheme.classes
    (True, ('E', 'S0', 'Sa+Sb', 'Sc+Sd', 'Irr'))
    """

    name: str
    outcomes: tuple[str, ...]

    @property
    def has_t(self) -> bool:
        """Whether the scale is T, so that results have ``t_type``."""
        return self.name in T_SCHEMES

    @property
    def ordered(self) -> bool:
        """Whether the outcomes have an order."""
        return self.name != "unordered"

    @property
    def galaxies_only(self) -> bool:
        """Whether a star has no place in the scheme."""
        return self.classes == CLASSES

    @property
    def positions(self) -> Array:
        """Where each outcome lies on the scale."""
        return STAGES if self.has_t else np.arange(len(self.outcomes), dtype=float)

    @property
    def classes(self) -> tuple[str, ...]:
        """The values of ``morph_class``."""
        return CLASSES if self.has_t else self.outcomes

    @property
    def membership(self) -> Array:
        """The matrix (classes, outcomes) that sums outcomes into classes."""
        identity = np.eye(len(self.classes), dtype=np.float32)
        return identity[:, CLASS_OF_STAGE] if self.has_t else identity

    def class_index(self, positions: Array) -> Array:
        """Give each position's index in `classes`."""
        return class_index(positions) if self.has_t else positions.astype(int)

    def shares(self, positions: Array) -> Array:
        """One row of outcome probabilities per label; T = 4.5 is half Sbc and half Sc."""
        return np.maximum(1 - np.abs(positions[:, None] - self.positions), 0).astype(np.float32)

    def read(self, labels: ArrayLike) -> Array:
        """Give the positions of labels that are known to be in this scheme; NaN for a blank."""
        return read_labels(labels, self.name if self.has_t else None, onto=self)[1]


def choose_scheme(scheme: SchemeLike, labels: ArrayLike | None = None) -> Scheme:
    """Build the scheme that a verb's ``scheme`` argument describes.

    Parameters
    ----------
    scheme : str, list, dict or None
        As for `read_labels`.
    labels : array_like, optional
        The labels, from which ``"ordered"`` and ``"unordered"`` take their classes.

    Returns
    -------
    Scheme
        The scale that a model trained with that argument predicts on.

    Examples
    --------
    >>> morphnet.schemes.choose_scheme("unordered", ["star", "galaxy", "star"]).classes
    ('galaxy', 'star')
    """
    return _choose(scheme, _Labels.of([] if labels is None else labels))


def read_labels(
    column: ArrayLike, scheme: SchemeLike = None, *, onto: Scheme | None = None
) -> tuple[Scheme, Array]:
    """Read a column of labels as positions on a scale.

    Parameters
    ----------
    column : array_like
        One label per row: numbers, types as catalogues spell them, or your own classes.
    scheme : str, list or dict, optional
        What the labels mean. By default they are T if they can be, and are refused if they may
        as well be class codes or some other quantity.

        - ``"t"`` or ``"hubble"``: T, or spelled types with their standard meaning.
        - ``"hyperleda"``: the same, but letters mean what they do in HyperLeda and OpenNGC.
        - ``"shimasaku"``: 0 (E) to 6 (Im), converted to T.
        - A dict from each code to its T or type. Codes with None are left out, and so are
          other codes, with a warning.
        - ``"classes"``: the five broad classes, or any type.
        - ``"unordered"``, ``"ordered"`` (for numbers), or a list in order: your own classes.
    onto : Scheme, optional
        The scheme of a trained model, on which to place the labels.

    Returns
    -------
    scheme : Scheme
        The scale of the positions.
    positions : ndarray
        Each row's T, or the index of its class; NaN where it has none.

    Raises
    ------
    LabelError
        If the labels do not fit the scheme.

    Examples
    --------
    >>> from astro_morphnet.schemes import read_labels
    >>> read_labels(["E", "SBbc", "S?"])[1]
    array([-5.,  4., nan])
    >>> read_labels([0, 1, 3], {0: "E", 1: "S0", 2: 2, 3: 6})[1]
    array([-5., -2.,  6.])
    """
    labels = _Labels.of(column)
    if onto is None:
        onto = _choose(scheme, labels)
    elif scheme is not None and not (chosen := _choose(scheme, labels)).has_t:
        if onto.has_t or not set(chosen.outcomes) <= set(onto.outcomes):
            raise OptionError(
                f"scheme={scheme!r} does not give the model's classes, {list(onto.classes)}."
            )
    elif scheme is not None and not onto.galaxies_only:
        raise OptionError(f"The model's classes are {list(onto.classes)}, not T: drop scheme=.")
    if not onto.galaxies_only:
        return onto, labels.read(lambda text: _own_class(text, onto), onto.name)[labels.rows]
    if isinstance(scheme, Mapping):
        t = _decoded(labels, scheme)
    else:
        t = _types(labels, onto, scheme.lower() if isinstance(scheme, str) else onto.name, scheme)
    return onto, (t if onto.has_t else np.where(np.isnan(t), t, class_index(t)))[labels.rows]


@dataclass(frozen=True)
class _Labels:
    """A column as its distinct texts, how often each occurs, and each row's index among them."""

    name: str
    texts: list[str]
    counts: Array
    rows: Array

    @classmethod
    def of(cls, column: ArrayLike) -> Self:
        values, mask = unmask(column)
        if values.ndim != 1:
            raise LabelError("The label column must hold one value per row.")
        if values.dtype == object:
            values = np.array([_text(value) for value in values], dtype=str)
        distinct, rows = np.unique(values, return_inverse=True)
        rows[mask] = len(distinct)
        # Dropping what only masked rows held keeps fill values from becoming classes.
        texts = [*map(_text, distinct), ""]
        used, rows, counts = np.unique(rows, return_inverse=True, return_counts=True)
        name = getattr(column, "name", None) or ""
        return cls(str(name), [texts[index] for index in used], counts, rows)

    @property
    def given(self) -> Array:
        """Which texts are not blanks."""
        return np.array([text.lower() not in _MISSING for text in self.texts], bool)

    def describe(self, chosen: Array) -> str:
        examples = ", ".join(repr(self.texts[index]) for index in np.flatnonzero(chosen)[:5])
        return f"{self.counts[chosen].sum()} labels, such as {examples},"

    def read(self, position: Callable[[str], float], scheme: str) -> Array:
        """Place each text. A few that raise `LabelError` are left out, but not many."""
        positions = np.full(len(self.texts), np.nan)
        unreadable = np.zeros(len(self.texts), bool)
        for index, text in enumerate(self.texts):
            try:
                positions[index] = position(text)
            except LabelError:
                unreadable[index] = text.lower() not in _MISSING
        if unreadable.any():
            problem = f"{self.describe(unreadable)} are not in the scheme {scheme!r}"
            if self.counts[unreadable].sum() > self.counts[np.isfinite(positions)].sum() / 4:
                raise LabelError(
                    f"{problem}. Correct or blank them, or give each its T, as in "
                    "scheme={'early': -3, 'late': 4}. To train on labels of your own, pass "
                    "scheme='unordered', or a list of them in order."
                )
            warnings.warn(f"{problem}; their rows are left out.", MorphnetWarning, stacklevel=2)
        return positions


def _choose(scheme: SchemeLike, labels: _Labels) -> Scheme:
    if scheme is None or isinstance(scheme, Mapping) or str(scheme).lower() == "hyperleda":
        scheme = "t"
    if np.iterable(scheme) and not isinstance(scheme, str):
        return _own_scheme("ordered", [_text(label) for label in scheme])
    name = str(scheme).lower()
    if name in T_SCHEMES:
        return Scheme(name, STAGE_NAMES)
    if name == "classes":
        return Scheme(name, CLASSES)
    if name not in ("ordered", "unordered"):
        raise OptionError(
            f"Unknown scheme {scheme!r}. Use 't', 'hubble', 'hyperleda', 'shimasaku', 'classes', "
            "'unordered', 'ordered' (for numbers), a list of your labels in order, or a dict "
            "that gives each code its T."
        )
    found = sorted({text for text in labels.texts if text.lower() not in _MISSING})
    if not any(math.isnan(_number(text)) for text in found):
        found.sort(key=float)
    elif name == "ordered":
        raise OptionError(f"Text labels have no order: pass it, as in scheme={found[:8]}.")
    return _own_scheme(name, found)


def _own_scheme(name: str, outcomes: list[str]) -> Scheme:
    if len(outcomes) > MAX_CLASSES:
        raise LabelError(
            f"There are {len(outcomes)} different labels and the limit is {MAX_CLASSES}. "
            "Group them, or use scheme='t' for T-types."
        )
    folded = [outcome.lower() for outcome in outcomes]
    if twins := [outcome for outcome in outcomes if folded.count(outcome.lower()) > 1]:
        raise LabelError(
            f"The labels {twins} differ at most in letter case, so their p_ columns would "
            "clash. Spell each class one way."
        )
    return Scheme(name, tuple(outcomes))


def _own_class(text: str, scheme: Scheme) -> float:
    if text not in scheme.outcomes:
        raise LabelError(text)
    return scheme.outcomes.index(text)


def _decoded(labels: _Labels, codes: Mapping[Any, str | float | None]) -> Array:
    """Give each text the T that the user's dict does."""

    def key(text: str) -> str | float:
        return text if math.isnan(_number(text)) else float(text)

    types = {key(_text(code)): parse_type(_text(value)) for code, value in codes.items()}
    for code, value in codes.items():
        if value is not None and math.isnan(types[key(_text(code))]):
            raise LabelError(
                f"The type {value!r} has no T. Give the code {code!r} a stage, such as 'Sb', or "
                "None to leave its rows out."
            )
    mapped = np.array([key(text) in types for text in labels.texts], bool)
    if (unmapped := labels.given & ~mapped).any():
        problem = f"{labels.describe(unmapped)} have no entry in scheme="
        if not mapped.any():
            raise LabelError(f"All {problem}. Its keys must be the codes in the column.")
        warnings.warn(f"{problem}, so their rows are left out.", MorphnetWarning, stacklevel=2)
    return np.array([types.get(key(text), np.nan) for text in labels.texts])


def _types(labels: _Labels, onto: Scheme, name: str, stated: SchemeLike) -> Array:
    """Give each text its T; unless the user has stated their scale, check that it can be T."""
    unsure = name != "shimasaku" and (stated is None or name == "classes")
    hyperleda = name == "hyperleda" or (unsure and _spelled_as_hyperleda(labels))
    # Any stage of a class stands for it.
    classes = {} if onto.has_t else dict(zip(CLASSES, (-5.0, -2.0, 2.0, 6.0, 10.0), strict=True))

    def position(text: str) -> float:
        if name == "shimasaku" and not math.isnan(number := _number(text)):
            if not (0 <= number <= 6 or number == -1 or round(number, 2) in SPECIAL_CODES):
                raise LabelError(text)
            return float(shimasaku_to_t(number))
        return classes[text] if text in classes else parse_type(text, hyperleda=hyperleda)

    if unsure:
        _require_t(
            labels, "convert them with t_to_class" if name == "classes" else "pass scheme='t'"
        )
    t = labels.read(position, name)
    # Leaving out every "Spiral" for want of a stage would quietly bias all that follows.
    stageless = np.isnan(t) & np.array([text[:1] in ("S", "s") for text in labels.texts], bool)
    if labels.counts[stageless].sum() > labels.counts[t >= 0.5].sum():
        raise LabelError(
            f"Most spirals have no stage, such as {labels.texts[stageless.argmax()]!r}, so they "
            "have no T. Pass your labels in order instead, as in scheme=['E', 'S0', 'S']."
        )
    return t


def _require_t(labels: _Labels, outright: str) -> None:
    """Refuse labels that are mostly numbers, unless they can be T."""
    values = np.array([_number(text) for text in labels.texts])
    numeric = np.isfinite(values) & ~np.isin(values.round(2), list(SPECIAL_CODES))
    numbers = np.repeat(values[numeric], labels.counts[numeric])
    judged = len(numbers) >= max(
        _FEWEST_TO_JUDGE, np.sum(labels.counts[labels.given & np.isnan(values)])
    )
    if judged and not _can_be_t(numbers, labels.name):
        raise LabelError(
            f"The labels{labels.name and f' in {labels.name!r}'} run from {numbers.min():g} to "
            f"{numbers.max():g}, so they may not be T, which runs from -6 (cE) through 0 (S0/a) "
            f"to 10 (Im). If they are T, {outright}. If they are codes, give each its T, as in "
            "scheme={0: -5, 1: -2, 2: 2, 3: 6}, or pass scheme='shimasaku' for that scale. To "
            "train on them as classes of your own, pass scheme='ordered' or scheme='unordered'."
        )


def _can_be_t(numbers: Array, name: str) -> bool:
    """Tell T from class codes, vote fractions and measurements, by range, steps and name."""
    low, high = np.quantile(numbers, [0.005, 0.995], method="nearest")
    negative = low < 0 and np.any((numbers < 0) & (numbers != -1))
    if not negative and low <= 1 and high <= 6:
        # Codes count up from 0 or 1, with -1 for "unknown". Shimasaku's are even called T.
        return False
    if _NAMED_T.search(name):
        return True
    if len(np.unique(numbers[numbers < 0])) == 1 and {0, 1} & {*numbers} and high <= 6:
        return False  # codes again, with some other number for "unknown"
    # Measurements spill past the ends of the sequence, and do not come in steps.
    if np.mean((numbers < STAGES[0]) | (numbers > STAGES[-1])) > 0.02:
        return False
    in_tenths = np.allclose(numbers * 10, np.round(numbers * 10), atol=1e-3)
    in_halves = np.all(numbers % 0.5 == 0)
    both_ends = negative and low <= -1 and high >= 3.5
    early = in_tenths and low <= -3
    # Ten classes are often numbered 0 to 9.
    late = (
        in_halves
        and np.median(numbers) >= 2
        and low <= 5
        and numbers.max() >= (10 if low < 1 else 8)
    )
    return bool(both_ends or early or late)


def _spelled_as_hyperleda(labels: _Labels) -> bool:
    """Recognise HyperLeda's letters by spellings that only it prefers, and say so."""
    found = {text for text in labels.texts if text.lower() not in _MISSING}
    # It cuts SABbc to SABb, so among many SAB types none has two letters, though others do.
    mixed = labels.counts[[text.startswith("SAB") for text in labels.texts]].sum()
    cut = mixed >= _FEWEST_TO_JUDGE and found & {"Sbc", "SBbc"}
    if not (found <= HYPERLEDA.keys() and (cut or found & {"S0-a", "E-S0"})):
        return False
    warnings.warn(
        "The types are spelled as in HyperLeda, and are read as it means them: Scd is T = 7 and "
        "Sd is 8. Pass scheme='hyperleda' to confirm that, or scheme='t' for the usual 6 and 7.",
        MorphnetWarning,
        stacklevel=2,
    )
    return True


def _text(label: object) -> str:
    if label is None:
        return ""
    if isinstance(label, bytes):
        return as_text(label).strip()
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label).strip()


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
