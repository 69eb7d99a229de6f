"""`Service`, as a plugin would use it."""

import json
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from archives import Reply
from astropy.table import Table
from requests import Request

from astro_morphnet import FetchError
from astro_morphnet.fetchers import service as module
from astro_morphnet.fetchers.service import BusyError, Service


def test_batches_are_throttled_retried_and_stacked(server, pauses):
    def parse(batch, content):
        if content == b"busy":
            raise BusyError("Mine is busy.", wait=7)
        return Table({"name": batch["name"], "z": json.loads(content)})

    server.script = [b"[1, 2]", Reply(status=503), b"busy", b"[3]"]
    found = Service("Mine", interval=0.5).gather(
        Table({"name": ["a", "b", "c"]}),
        lambda batch: Request("POST", server.url, json=batch["name"].tolist()),
        parse,
        size=2,
        empty=Table(),
    )
    assert list(found.iterrows()) == [("a", 1), ("b", 2), ("c", 3)]
    assert [json.loads(each.body) for each in server.requests] == [["a", "b"], *[["c"]] * 3]
    assert pauses == [0.5, 1, 7]


def test_a_parsers_complaint_names_the_service(server):
    server.script = [b"{"]
    with pytest.raises(FetchError, match="Mine gave an unusable reply"):
        Service("Mine").ask(Request("GET", server.url), json.loads)


def test_threads_share_the_throttle_and_leave_the_warning_filters(server, monkeypatch):
    slept, before = [], list(warnings.filters)
    monkeypatch.setattr(module, "time", SimpleNamespace(sleep=slept.append, monotonic=lambda: 0))
    server.script = [b"1"] * 8
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda _: Service("Mine").ask(Request("GET", server.url), int), range(8))
    assert list(answers) == [1] * 8
    assert sorted(slept) == list(range(1, 8))
    assert warnings.filters == before
