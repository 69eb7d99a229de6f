"""Built-in extractors. They turn columns into features and know no back end."""

from ..plugin import hookimpl


@hookimpl
def morphnet_extractors() -> dict[str, str]:
    modules = {
        **dict.fromkeys(("catalogue", "structure", "ball"), "catalogue"),
        **dict.fromkeys(("image", "rings"), "image.extractor"),
        "cutout": "cutout",
        "morphometry": "morphometry",
        "spectrum": "spectrum",
    }
    found = {name: f"{__name__}.{module}:{name.upper()}" for name, module in modules.items()}
    return found | {"embedding": "astro_morphnet.embedding:EMBEDDING"}  # it runs a shipped model


@hookimpl
def morphnet_photometry() -> dict[str, str]:
    """Where two systems give a row the same band, the earlier is used."""
    names = ("legacy", "ps1", "des", "hsc", "kids", "gama", "rubin", "johnson", "2mass")
    return {"sdss": f"{__name__}.catalogue.sdss:SDSS"} | {
        name: f"{__name__}.catalogue.surveys:{name.upper().replace('2MASS', 'TWOMASS')}"
        for name in (*names, "irac", "wise", "galex")
    }
