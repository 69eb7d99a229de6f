"""The manual's lists stay complete. Sphinx's doctest builder runs its examples."""

import re
from pathlib import Path

import astro_morphnet as morphnet
from astro_morphnet.flags import MASKING, Flag
from astro_morphnet.model import model_names

ROOT = Path(__file__).parents[1]


def listed(text):
    return dict(re.findall(r"(?m)^\| `(\w+)` \| `?(\w+)`? \|", text))


def test_every_flag_is_listed_with_its_value_and_effect():
    masked, kept = (ROOT / "docs/flags.md").read_text("utf-8").split("## The type is kept")
    assert listed(masked) == {flag.name: str(flag.value) for flag in Flag if flag in MASKING}
    assert listed(kept) == {flag.name: str(flag.value) for flag in Flag if flag not in MASKING}


def test_every_setting_is_listed_with_its_default():
    defaults = {name: str(item.defaultvalue) for name, item in morphnet.conf.items()}
    expected = {name: value.removesuffix(".0") for name, value in defaults.items()}
    assert listed((ROOT / "docs/settings.md").read_text("utf-8")) == expected


def test_every_shipped_model_has_a_card():
    assert {page.stem for page in (ROOT / "docs/models").glob("*.md")} == set(model_names())


def test_the_citation_is_of_the_last_release():
    release = re.search(r"(?m)^## ([\d.]+)$", (ROOT / "CHANGELOG.md").read_text("utf-8"))[1]
    assert f"\nversion: {release}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert morphnet.__version__ == release or ".dev" in morphnet.__version__
