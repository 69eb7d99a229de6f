"""Out-of-fold scores on the other surveys' tables, each under its own column names."""

import itertools

import numpy as np
from astropy.table import Table
from colour_terms import FEATURES, FILTERS, REFERENCE_FILTERS, SDSS_TO_AB, Galaxies

import astro_morphnet as morphnet

from .samples import SURVEYS, expert_rows, is_reference, joined, matches
from .scores import OutOfFold, Scores, early_chance

TITLES = {
    "legacy_sga": "Legacy Surveys",
    "2mrs": "2MRS",
    "wise_galex": "WISE with GALEX",
    "s4g": "S4G",
    "openngc": "OpenNGC",
    "hyperleda": "HyperLeda",
    "rc3": "RC3",
    "dustpedia": "DustPedia",
}
#: The tables that errors are calibrated on, beside SDSS's.
SCORED = tuple(TITLES)[:5]
#: Column names for the simulated tables.
SIMULATED = {
    "legacy": "{}mag",
    "ps1": "{}KronMag",
    "des": "mag_auto_{}",
    "hsc": "{}_cmodel_mag",
    "rubin": "{}_cModelMag",
}
#: Fewer galaxies than this in common would not show a difference of 0.3.
FEWEST_SHARED = 150


def survey_scores(models: OutOfFold, tables: dict[str, Table]) -> dict[str, Scores]:
    experts = {name: expert_rows(tables[name]) for name in SURVEYS}
    samples = {TITLES[name]: experts[name] for name in TITLES}
    for name in "legacy_sga", "s4g":
        others = [tables[other] for other in SURVEYS if other != name]
        samples[f"{TITLES[name]}, joined"] = joined(experts[name], others)
    samples["everything, with SDSS"] = _with_everything(tables)
    scores = {title: models.evaluate(table).metrics for title, table in samples.items()}
    compared = {TITLES[name]: experts[name] for name in SCORED}
    scores["same galaxies, difference in mean T"] = _between_systems(
        models, compared | {"NSA": expert_rows(tables["nsa"])}
    )
    if "cat_g_r" in models.models[0].features:
        scores["joining a table, shift in mean T"] = _on_joining(models, tables)
        scores |= _simulated(models, tables["sdss"][is_reference(tables["sdss"])])
        scores["K-corrected colours, MaNGA at z > 0.06"] = _rest_frame(models, tables["manga"])
    return scores


def _with_everything(tables: dict[str, Table]) -> Table:
    """The NSA's galaxies that the Legacy Surveys, WISE with GALEX, and S4G or 2MRS also have."""
    nsa = expert_rows(tables["nsa"])
    has = {name: matches(nsa, tables[name])[1] for name in SCORED}
    chosen = has["legacy_sga"] & has["wise_galex"] & (has["s4g"] | has["2mrs"])
    return joined(nsa[chosen], [tables[name] for name in SURVEYS])


def _between_systems(models: OutOfFold, samples: dict[str, Table]) -> Scores:
    types = {title: models.predict(table).t for title, table in samples.items()}
    scores = {}
    for first, second in itertools.combinations(samples, 2):
        nearest, same = matches(samples[first], samples[second])
        differences = (types[first] - types[second][nearest])[same]
        if np.isfinite(differences).sum() >= FEWEST_SHARED:
            scores[f"{first} less {second}"] = float(np.nanmean(differences))
    return scores


def _on_joining(models: OutOfFold, tables: dict[str, Table]) -> Scores:
    """Which tables a galaxy is in must not move its type."""
    legacy, scores = expert_rows(tables["legacy_sga"]), {}
    for name in SCORED[1:]:
        both = legacy[matches(legacy, tables[name])[1]]
        shifts = models.predict(joined(both, [tables[name]])).t - models.predict(both).t
        scores[f"{TITLES[name]} to the Legacy Surveys"] = float(np.nanmean(shifts))
    return scores


def _simulated(models: OutOfFold, reference: Table) -> dict[str, Scores]:
    """Move the reference galaxies to other filters, and compare with their SDSS types."""
    features = morphnet.extract(reference, "catalogue")[[*FEATURES, "cat_r"]].to_pandas()
    whole = features.notna().all(axis=1).to_numpy()
    reference, features = reference[whole], features[whole]
    u_g, g_r, r_i, i_z, _, r = features.to_numpy().T
    sdss = {"u": r + g_r + u_g, "g": r + g_r, "r": r, "i": r - r_i, "z": r - r_i - i_z}
    common = {"ebv": np.zeros(len(r))} | {
        name: reference[name] for name in ("redshift", "T", "fold")
    }
    galaxies, tables = Galaxies(features[FEATURES].to_numpy()), {}
    for system, pattern in SIMULATED.items():
        magnitudes = {}
        for band, name in FILTERS[system][0].items():
            near = band.replace("y", "z")
            gap = galaxies.observe(name) - galaxies.observe(REFERENCE_FILTERS[near])
            magnitudes[band] = sdss[near] + SDSS_TO_AB.get(near, 0) + gap
        tables[system] = system, pattern, magnitudes
    # Independently of our templates: the relations for stars of Tonry et al. (2012), table 6.
    tonry = {"g": (-0.012, -0.139), "r": (0.0, -0.007), "i": (0.004, -0.014), "z": (-0.013, 0.039)}
    published = {band: sdss[band] + a + b * g_r for band, (a, b) in tonry.items()}
    tables["ps1, by Tonry's relations"] = "ps1", "{}mag", published

    scores = {}
    for title, (system, pattern, magnitudes) in tables.items():
        table = Table(
            {pattern.format(band): values for band, values in magnitudes.items()} | common
        )
        as_sdss = Table(
            {f"dered_{band}": sdss[band] for band in magnitudes if band in sdss} | common
        )
        result = models.evaluate(table, photometry=system)
        shift = float(np.nanmean(result.prediction.t - models.predict(as_sdss).t))
        scores[f"simulated {title}"] = result.metrics | {"mean T less SDSS's": shift}
    return scores


def _rest_frame(models: OutOfFold, manga: Table) -> Scores:
    far = manga[manga["redshift"] > 0.06]
    scores = {"experts": float(np.mean(far["T"] < 0.5))}
    for title, extra in ("g - i", []), ("g - i and absolute r", ["absmag_r"]):
        table = far[["redshift", "g_i", "ba", "elpetro_th50_r", "T", "fold", *extra]]
        early = early_chance(models.predict(table, rest_frame=True))
        scores[f"early fraction from {title}"] = float(np.nanmean(early))
    return scores
