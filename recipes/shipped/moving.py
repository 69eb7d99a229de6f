"""Showing a galaxy as it would look at another redshift."""

import numpy as np
import pandas as pd

from astro_morphnet.features.catalogue.derived import SEEING_RADIUS, luminosity_distance

from .samples import COLOURS, all_features

#: R90 of a star in SDSS, in arcsec.
SEEING_R90 = 1.6
#: The median photometric error of each feature at r = 17.7. It grows with magnitude.
FAINT_NOISE = {
    "cat_u_g": 0.10,
    "cat_g_r": 0.015,
    "cat_r_i": 0.01,
    "cat_i_z": 0.025,
    "cat_petro_minus_model": 0.02,
    "cat_gradient_u_r": 0.25,
    "cat_gradient_g_r": 0.03,
    "cat_gradient_r_i": 0.025,
    "cat_gradient_i_z": 0.09,
    "cat_r50_over_r90": 0.015,
    "cat_frac_dev": 0.05,
    "cat_radius_ratio": 0.01,
}


class Mover:
    """Colours follow the survey's own red and blue tracks, which include evolution."""

    def __init__(self, zoo: pd.DataFrame) -> None:
        zoo = zoo.dropna(subset=[*COLOURS, "cat_redshift"])
        zoo = zoo[zoo.cat_redshift.between(0.02, 0.3) & zoo.cat_r_i.between(0, 1)]
        self.red = self._track(zoo[zoo.elliptical == 1])
        self.blue = self._track(zoo[(zoo.spiral == 1) & (zoo.cat_axis_ratio > 0.4)])

    @staticmethod
    def _track(rows: pd.DataFrame) -> np.ndarray:
        """Fit colours against redshift at fixed luminosity."""
        luminosity = all_features(rows)["cat_absolute_r"] + 21.5
        design = np.column_stack([_powers(rows.cat_redshift), luminosity])
        return np.linalg.lstsq(design, rows[COLOURS].to_numpy())[0][:3]

    def move(self, rows: pd.DataFrame, redshift: np.ndarray | float) -> pd.DataFrame:
        moved = rows.assign(cat_redshift=redshift)
        before, after = _powers(rows.cat_redshift), _powers(moved.cat_redshift)
        red, blue = before @ self.red[:, 1], before @ self.blue[:, 1]
        redness = np.clip((rows.cat_g_r.to_numpy() - blue) / (red - blue), -0.7, 1.2)[:, None]
        change = after - before
        moved[COLOURS] += redness * (change @ self.red) + (1 - redness) * (change @ self.blue)
        # In r, evolution about cancels the K-correction.
        farther = luminosity_distance(moved.cat_redshift) / luminosity_distance(rows.cat_redshift)
        moved["cat_r"] += 5 * np.log10(farther)
        shrink = ((1 + moved.cat_redshift) / (1 + rows.cat_redshift)) ** 2 / farther
        r50 = 10**rows.cat_log_r50
        new_r50 = _resize(r50, shrink, SEEING_RADIUS)
        new_r90 = _resize(r50 / rows.cat_r50_over_r90, shrink, SEEING_R90)
        moved["cat_log_r50"] = np.log10(new_r50)
        moved["cat_r50_over_r90"] = (new_r50 / new_r90).fillna(rows.cat_r50_over_r90)
        return moved


def add_noise(rows: pd.DataFrame, was: np.ndarray, rng: np.random.Generator) -> None:
    """Add the noise that galaxies gain by fading from magnitude ``was``."""
    gained = 10 ** (0.6 * (rows.cat_r.to_numpy() - 17.7)) - 10 ** (0.6 * (was - 17.7))
    for name, noise in FAINT_NOISE.items():
        rows[name] += noise * np.sqrt(np.maximum(gained, 0)) * rng.normal(size=len(rows))
    rows["cat_frac_dev"] = rows.cat_frac_dev.clip(0, 1)


def _powers(redshift: pd.Series) -> np.ndarray:
    return np.vander(redshift.to_numpy(float), 3)


def _resize(radius: pd.Series, factor: pd.Series, seeing: float) -> pd.Series:
    intrinsic = np.sqrt(np.maximum(radius**2 - seeing**2, (seeing / 3) ** 2))
    return np.hypot(intrinsic * factor, seeing)
