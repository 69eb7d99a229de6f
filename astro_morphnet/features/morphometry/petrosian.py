"""Curves of growth and Petrosian radii, as SDSS defines them (Blanton et al. 2001)."""

from dataclasses import dataclass

import numpy as np
import sep

from ...arrays import Array
from .geometry import Ellipse, ring_means

__all__ = ["ETA", "CurveOfGrowth"]

ETA = 0.2
_INNER, _OUTER = 0.8, 1.25
#: In units of the noise, as the light is.
_FAINT = 1.0


@dataclass(frozen=True)
class CurveOfGrowth:
    """The flux inside each of a rising series of radii."""

    radii: Array
    flux: Array

    @classmethod
    def rough(cls, light: Array, usable: Array, shape: Ellipse) -> "CurveOfGrowth":
        """Add up whole pixels, each ring taking the mean of its usable ones."""
        means = ring_means(light[usable], shape.radii(light.shape)[usable])
        radii = np.arange(1.0, len(means) + 1)
        return cls(radii, np.cumsum(means * (2 * radii - 1)) * np.pi * shape.ratio)

    @classmethod
    def exact(cls, light: Array, x: float, y: float, reach: float) -> "CurveOfGrowth":
        """Add up circles, by each pixel's exact overlap."""
        radii = 0.5 * 1.25 ** (np.arange(int(4 * np.log(2 * reach) / np.log(1.25)) + 1) / 4)
        return cls(radii, sep.sum_circle(light, [x], [y], radii, subpix=0)[0])

    def within(self, radius: Array | float) -> Array:
        return np.asarray(np.interp(radius, self.radii, self.flux))

    def ratios(self) -> tuple[Array, Array]:
        """Give radii, and the mean light from 0.8 to 1.25 of each over the mean inside it."""
        radii = self.radii[(self.radii >= 1) & (self.radii * _OUTER <= self.radii[-1] * 1.001)]
        inside = self.within(radii)
        ring = (self.within(_OUTER * radii) - self.within(_INNER * radii)) / (_OUTER**2 - _INNER**2)
        return radii, ring / np.where(inside > 0, inside, np.nan)

    def petrosian_radius(self) -> float:
        """Where the ratio falls to 0.2; NaN if it never does.

        A bright nucleus can make it dip early, so a fall is passed over if light well above
        the noise soon undoes it.
        """
        radii, ratios = self.ratios()
        is_high = (ratios > 1.25 * ETA) & (ratios * self.within(radii) > _FAINT * np.pi * radii**2)
        for at in np.flatnonzero((ratios[:-1] >= ETA) & (ratios[1:] < ETA)):
            if not is_high[(radii > radii[at]) & (radii < 3 * radii[at])].any():
                return float(np.interp(ETA, ratios[[at + 1, at]], radii[[at + 1, at]]))
        return np.nan

    def radius_of(self, share: float, aperture: float) -> float:
        """Where the flux first reaches a share of that inside ``aperture``."""
        wanted = share * self.within(aperture)
        if not (at := int(np.argmax(self.flux >= wanted))):
            return float(self.radii[0] * np.sqrt(wanted / self.flux[0]))
        return float(np.interp(wanted, self.flux[at - 1 : at + 1], self.radii[at - 1 : at + 1]))
