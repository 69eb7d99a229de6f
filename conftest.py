"""What the examples in docstrings may take for granted."""

import numpy as np
import pytest

import astro_morphnet as morphnet


@pytest.fixture(autouse=True, scope="session")
def example_names(doctest_namespace: dict[str, object]) -> None:
    doctest_namespace.update(morphnet=morphnet, np=np)
