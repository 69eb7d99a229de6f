"""Seeded property tests: a damaged or altered model file is refused, or types as it did."""

import io
import json
import zipfile

import numpy as np
import pytest
from simulate import simulate

import astro_morphnet as morphnet
from astro_morphnet.model import storage

GALAXIES = simulate(5, seed=1)
REMOVED = object()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model = morphnet.train(simulate(200), "T_simulated", backend="naive_bayes")
    model.save(path := tmp_path_factory.mktemp("saved") / "m.npz")
    return path


def members(path):
    with np.load(path) as arrays:
        return dict(arrays)


def places(node, above=()):
    """Give the keys that lead to each JSON value; of a long list, to its first two."""
    is_dict = isinstance(node, dict)
    for key in node if is_dict else range(len(node[:2])) if isinstance(node, list) else ():
        yield (*above, key)
        yield from places(node[key], (*above, key))


def with_value(arrays, place, value):
    node = content = json.loads(arrays["json"].tobytes())
    for key in place[:-1]:
        node = node[key]
    if value is REMOVED:
        del node[place[-1]]
    else:
        node[place[-1]] = value(node[place[-1]]) if callable(value) else value
    return arrays | {"json": np.frombuffer(json.dumps(content).encode(), np.uint8)}


def results(path):
    typed = morphnet.classify(GALAXIES, path)
    return typed["t_type", "t_type_err", "p_E", "morph_class"].as_array().tolist()


def outcome(path):
    """Give None for a refusal, which must come when the file is loaded."""
    try:
        morphnet.load_model(path)
    except (morphnet.ModelFileError, morphnet.PluginError):
        return None
    return results(path)


def test_cut_or_corrupted_bytes(saved, tmp_path):
    whole, expected, rng = saved.read_bytes(), results(saved), np.random.default_rng(0)
    path = tmp_path / "m.npz"
    for at in rng.integers(len(whole), size=150):
        path.write_bytes(whole[:at])
        assert outcome(path) is None
        path.write_bytes(whole[:at] + bytes([whole[at] ^ rng.integers(1, 256)]) + whole[at + 1 :])
        assert outcome(path) in (None, expected)  # a zip has dates and other bytes of no account


def test_any_edit_of_a_saved_model_is_refused(saved, tmp_path):
    arrays, path = members(saved), tmp_path / "m.npz"
    np.savez(path, **arrays)
    assert outcome(path) == results(saved)
    edits = [
        with_value(arrays, place, lambda old: old + 1 if isinstance(old, float) else "edited")
        for place in places(json.loads(arrays["json"].tobytes()))
    ]
    edits.append(with_value(arrays, ["sha256"], REMOVED))
    for name in sorted(arrays.keys() - {"json"}):
        edits += [arrays | {name: arrays[name] + 1}, arrays | {name: arrays[name][None]}]
        edits += [{key: array for key, array in arrays.items() if key != name}]
    for edited in edits:
        np.savez(path, **edited)
        assert outcome(path) is None


@pytest.mark.parametrize("shape", [(10**12,), (10**5, 10**5), (2**62, 4), (-1,)])
def test_a_header_that_claims_a_huge_shape(saved, tmp_path, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(tmp_path / "m.npz", "w") as target:
        for name in source.namelist():
            is_chosen = name == "array0.npy"
            target.writestr(name, header.getvalue() + bytes(8) if is_chosen else source.read(name))
    with pytest.raises(morphnet.ModelFileError, match="that it claims"):
        morphnet.load_model(tmp_path / "m.npz")


def test_a_model_too_large_to_load_is_not_saved(saved, tmp_path, monkeypatch):
    model = morphnet.load_model(saved)
    monkeypatch.setattr(storage, "MAX_BYTES", 1000)
    with pytest.raises(morphnet.WriteError, match="limit"):
        model.save(tmp_path / "m.npz")
    assert not list(tmp_path.iterdir())
