"""The bits of the ``morph_flags`` column."""

import enum

__all__ = ["MASKING", "MEANINGS", "Flag"]


class Flag(enum.IntFlag):
    """Why a type needs care, or why there is none. ``Flag(int(value))`` decodes a value."""

    TOO_FEW_INPUTS = 1
    NOT_A_GALAXY = 2
    FAR_OUT_OF_RANGE = 4
    OUT_OF_RANGE = 8
    MISSING_INPUT = 16
    ASSUMED_PHOTOMETRY = 32
    ASSUMED_EXTINCTION = 64


#: A row with any of these gets no type.
MASKING = Flag.TOO_FEW_INPUTS | Flag.NOT_A_GALAXY | Flag.FAR_OUT_OF_RANGE

MEANINGS = {
    Flag.TOO_FEW_INPUTS: "untyped: too few usable values",
    Flag.NOT_A_GALAXY: "untyped: a star or a quasar",
    Flag.FAR_OUT_OF_RANGE: "untyped: far outside the model's range",
    Flag.OUT_OF_RANGE: "just outside the model's range; error widened",
    Flag.MISSING_INPUT: "a value is blank or a sentinel",
    Flag.ASSUMED_PHOTOMETRY: "taken as SDSS model magnitudes; see photometry=",
    Flag.ASSUMED_EXTINCTION: "no Galactic extinction given; see dereddened=",
}
