"""A scheme turns a column of labels into positions on a scale."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import LabelError, MorphnetWarning, OptionError
from ..tables import BLANKS, unmask
from .spelling import SPECIAL_CODES, parse_type
from .stages import CLASS_OF_STAGE, CLASSES, STAGE_NAMES, STAGES, class_index, shimasaku_to_t

T_SCHEMES = ("t", "hubble", "shimasaku")
MAX_CLASSES = 200
# Among a user's own labels, "none" is a class, as in bar strength.
_MISSING_LABELS = BLANKS - {"none"} | {"-99", "-999", "-9999"}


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

    def read(self, labels: Any) -> Array:
        """Give each label's position, or NaN where it is missing or a special code."""
        texts, rows = _distinct(labels)
        positions = np.full(len(texts), np.nan)
        unreadable = np.zeros(len(texts), bool)
        for index, text in enumerate(texts):
            try:
                positions[index] = self._position(text)
            except LabelError:
                unreadable[index] = True
        if unreadable.any():
            count = int(unreadable[rows].sum())
            examples = ", ".join(repr(texts[index]) for index in np.flatnonzero(unreadable)[:5])
            problem = f"{count} labels, such as {examples}, are not in the scheme {self.name!r}"
            if count > np.isfinite(positions[rows]).sum() / 4:
                raise LabelError(
                    f"{problem}. Correct or blank them. To train on labels of your own, pass "
                    "scheme='unordered', or a list of them in order."
                )
            warnings.warn(f"{problem}; their rows are left out.", MorphnetWarning, stacklevel=2)
        if self.galaxies_only:
            self._check_spirals(texts, positions, rows)
        return positions[rows]

    def _check_spirals(self, texts: list[str], positions: Array, rows: Array) -> None:
        """Leaving out every "Spiral" for want of a stage would quietly bias all that follows."""
        stageless = np.isnan(positions) & np.array([text[:1] in ("S", "s") for text in texts], bool)
        known = positions[rows][np.isfinite(positions[rows])]
        if stageless[rows].sum() > np.sum(self.class_index(known) >= CLASSES.index("Sa+Sb")):
            raise LabelError(
                f"Most spirals have no stage, such as {texts[stageless.argmax()]!r}, so they have "
                "no T. Pass your labels in order instead, as in scheme=['E', 'S0', 'S']."
            )

    def _position(self, text: str) -> float:
        if text in self.outcomes and not self.has_t:
            return self.outcomes.index(text)
        if text.lower() in _MISSING_LABELS:
            return math.nan
        if self.name == "shimasaku" and (number := _as_number(text)) is not None:
            if not (0 <= number <= 6 or number == -1 or round(number, 2) in SPECIAL_CODES):
                raise LabelError(text)
            return float(shimasaku_to_t(number))
        if self.has_t:
            return parse_type(text)
        if self.name == "classes":
            t = parse_type(text)
            return t if math.isnan(t) else float(class_index(t))
        raise LabelError(text)


def choose_scheme(scheme: str | Sequence[Any], labels: Any) -> Scheme:
    """Build the scheme that `train`'s ``scheme`` argument describes."""
    if np.iterable(scheme) and not isinstance(scheme, str):
        return _own_labels("ordered", [_text(label) for label in scheme])
    name = str(scheme).lower()
    if name in T_SCHEMES:
        return Scheme(name, STAGE_NAMES)
    if name == "classes":
        return Scheme(name, CLASSES)
    if name not in ("ordered", "unordered"):
        raise OptionError(
            f"Unknown scheme {scheme!r}. Use 't', 'hubble', 'shimasaku', 'classes', "
            "'unordered', 'ordered' (for numbers), or a list of your labels in order."
        )
    found = sorted({text for text in _distinct(labels)[0] if text.lower() not in _MISSING_LABELS})
    if all(_as_number(text) is not None for text in found):
        found.sort(key=float)
    elif name == "ordered":
        raise OptionError(f"Text labels have no order: pass it, as in scheme={found[:8]}.")
    return _own_labels(name, found)


def _own_labels(name: str, outcomes: list[str]) -> Scheme:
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


def _distinct(labels: Any) -> tuple[list[str], Array]:
    """The distinct labels as text, and each row's index among them."""
    values, mask = unmask(labels)
    if values.ndim != 1:
        raise LabelError("The label column must hold one value per row.")
    if values.dtype == object:
        values = np.array([_text(value) for value in values], dtype=str)
    distinct, rows = np.unique(values, return_inverse=True)
    rows[mask] = len(distinct)
    # Dropping what only masked rows held keeps fill values from becoming classes.
    texts = [*map(_text, distinct), ""]
    used, rows = np.unique(rows, return_inverse=True)
    return [texts[index] for index in used], rows


def _text(label: Any) -> str:
    if label is None:
        return ""
    if isinstance(label, bytes):
        return label.decode(errors="replace").strip()
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label).strip()


def _as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
