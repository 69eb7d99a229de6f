"""Joining features: of several extractors side by side, and of several chunks end to end."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..blocks import Stack
from ..flags import MASKING, Flag
from ..plugin import Features

#: The name, among a model's parts, of the user's own columns.
PLAIN = ""
MAX_NOTES = 20
_MORE_NOTES = "Further notes were left out."
_TOO_FEW = np.int32(Flag.TOO_FEW_INPUTS)
#: What spoils one kind of data. A star, by contrast, is a star in all of them.
_SPOILING = np.int32(MASKING & ~Flag.NOT_A_GALAXY)


def merge(parts: Mapping[str, Features]) -> Features:
    """Put the parts side by side, with every value and flag that they gave."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    flags = [part.flags for part in parts.values()]
    # A row has too few inputs only if every part says so.
    kept = np.bitwise_and.reduce(flags) | ~_TOO_FEW
    merged = Features({}, np.bitwise_or.reduce(flags) & kept)
    for part in parts.values():
        add_remarks(merged, part)
        for mine, theirs in (merged.values, part.values), (merged.variances, part.variances):
            for name, values in theirs.items():
                # Two extractors may offer one feature; the first that has a value gives it.
                known = mine.get(name)
                mine[name] = values if known is None else np.where(np.isnan(known), values, known)
    return merged


def combine(parts: Mapping[str, Features]) -> Features:
    """Merge the parts for a model: a row does without a spoilt part, if it has a sound one."""
    if len(parts) == 1:
        return merge(parts)
    flags = {name: part.flags for name, part in parts.items()}
    if PLAIN in flags:  # the user's own columns make up for too few of an extractor's
        kept = flags[PLAIN] | ~_TOO_FEW
        flags = {name: bits & kept if parts[name].values else bits for name, bits in flags.items()}
    spoilt = {name: bits & _SPOILING != 0 for name, bits in flags.items()}
    has_sound_part = ~np.all(list(spoilt.values()), axis=0)
    return merge(
        {
            name: _without(replace(part, flags=flags[name]), spoilt[name] & has_sound_part)
            for name, part in parts.items()
        }
    )


def concatenate(chunks: Iterable[tuple[slice, Features]], rows: int) -> Features:
    """Put the chunks of a table end to end, holding one at a time."""
    values, variances = Stack(rows), Stack(rows, blank=0)
    whole = Features({}, np.zeros(rows, np.int32))
    for at, chunk in chunks:
        if len(chunk) == rows:
            return chunk
        values.put(at, chunk.values)
        variances.put(at, chunk.variances)
        whole.flags[at] = chunk.flags
        add_remarks(whole, chunk)
    return replace(whole, values=dict(values), variances=dict(variances))


def add_remarks(whole: Features, part: Features) -> None:
    """Add a part's sources and notes, without repeats."""
    for name, columns in part.sources.items():
        whole.sources[name] = tuple(dict.fromkeys((*whole.sources.get(name, ()), *columns)))
    notes = list(dict.fromkeys([*whole.notes, *part.notes]))
    whole.notes = notes if len(notes) <= MAX_NOTES else [*notes[:MAX_NOTES], _MORE_NOTES]


def _without(part: Features, rows: Array) -> Features:
    if not rows.any():
        return part
    missing = part.flags & np.int32(Flag.NOT_A_GALAXY) | np.int32(Flag.MISSING_INPUT)
    values = {
        name: np.where(rows.reshape(-1, *[1] * (column.ndim - 1)), np.nan, column)
        for name, column in part.values.items()
    }
    return replace(part, values=values, flags=np.where(rows, missing, part.flags))
