"""Asking an archive politely: time-outs, throttling, retries and batches that resume."""

import contextlib
import functools
import hashlib
import html
import re
import threading
import time
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import TypeVar

import requests
from astropy.config import get_cache_dir_path
from astropy.table import Table, vstack
from astropy.utils.exceptions import AstropyWarning
from requests import Request
from urllib3.exceptions import ConnectTimeoutError, ProxyError, SSLError

from ..arrays import Progress
from ..config import conf
from ..errors import FetchError, OptionError
from ..io import atomic_output
from ..quiet import ignoring
from ..tables import as_text
from ..text import printable
from ..version import __version__

T = TypeVar("T")

CONNECT_SECONDS = 10
SLOW_QUERY_FACTOR = 5
LONGEST_WAIT_SECONDS = 120
MAX_REPLY_BYTES = 1 << 30
#: How long an unfinished fetch's replies are kept. After that the archive may have changed.
KEPT_SECONDS = 24 * 3600

#: When each service may next be asked, so that loops and threads of fetches are throttled too.
_next_turn: dict[str, float] = {}
_TURN_LOCK = threading.Lock()


class UnreachableError(FetchError):
    """No connection can be made."""


class BusyError(FetchError):
    """A failure that may pass, so that `Service` tries again, after at least ``wait`` seconds."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


@dataclass
class Service:
    """A web archive, asked with time-outs, throttling and retries.

    A time-out, a broken connection, a web page in place of data, and status 408, 429 or 5xx are
    retried after 1, 3, 9 s and so on, or as the archive asks. Every failure ends as a
    `FetchError` that names the archive.

    Parameters
    ----------
    name
        The archive's name, for messages. Services of one name share one throttle.
    timeout
        Seconds of silence to wait. By default ``conf.timeout``, which is 120.
    retries
        How often to repeat a request. By default ``conf.retries``, which is 3.
    session
        Sends the requests; give one for a proxy, certificates or a test.
    progress
        Called by `gather` with the number of targets done and their total.
    interval
        The least time between requests, in seconds.
    slow
        The queries are long ones, so the default time-out is five times as long.
    diagnose
        Called with the body of an error reply before it is retried. It raises `FetchError` if
        that shows a mistake in the request, which no retry would mend.

    Examples
    --------
    This session plays an archive, so the example needs no network.

    >>> import io, json, requests
    >>> class Archive(requests.Session):
    ...     def send(self, request, **options):
    ...         reply = requests.Response()
    ...         reply.status_code, reply.raw = 200, io.BytesIO(b'{"z": 0.0052}')
    ...         return reply
    >>> service = Service("My archive", session=Archive(), interval=0.5)
    >>> request = requests.Request("GET", "https://archive.invalid", params={"name": "M100"})
    >>> service.ask(request, json.loads)
    {'z': 0.0052}
    """

    name: str
    timeout: float | None = None
    retries: int | None = None
    session: requests.Session | None = None
    progress: Progress = lambda done, total: None
    _: KW_ONLY
    interval: float = 1
    slow: bool = False
    diagnose: Callable[[bytes], None] | None = None
    _has_answered: bool = field(default=False, init=False, repr=False)

    def __post_init__(self) -> None:
        usual = conf.timeout * (SLOW_QUERY_FACTOR if self.slow else 1)
        self._timeout = usual if self.timeout is None else self.timeout
        self._retries = conf.retries if self.retries is None else self.retries
        if not (isinstance(self._timeout, Real) and 0 < float(self._timeout) <= 86400):
            raise OptionError(f"timeout must be seconds, up to a day, not {self._timeout!r}.")
        if not (isinstance(self._retries, int) and self._retries >= 0):
            raise OptionError(f"retries must be a count, not {self._retries!r}.")
        if not isinstance(self.session, requests.Session | None):
            raise OptionError(f"session must be a requests.Session, not {self.session!r}.")
        self._session = self.session or requests.Session()

    def sibling(self, name: str, interval: float) -> "Service":
        """Give another archive's service, with the same time-out, retries, session and progress."""
        return replace(self, name=name, interval=interval, diagnose=None)

    def ask(
        self, request: Request, parse: Callable[[bytes], T], *, retry_timeout: bool = True
    ) -> T:
        """Send one request, and parse the reply.

        Parameters
        ----------
        request
            Its method, URL, parameters, body, headers and ``auth`` are sent.
        parse
            Takes the reply's bytes. It raises ValueError with the cause if they are unusable,
            or `BusyError` to have the request repeated.
        retry_timeout
            False for a query that would be as slow the next time.

        Returns
        -------
        object
            What ``parse`` gives.
        """
        attempt = 0
        while True:
            try:
                return self._parse(parse, self._receive(request, retry_timeout))
            except (BusyError, UnreachableError) as error:
                offline = isinstance(error, UnreachableError) and not self._has_answered
                if offline or attempt == self._retries:
                    raise
                time.sleep(min(max(3**attempt, getattr(error, "wait", 0)), LONGEST_WAIT_SECONDS))
                attempt += 1

    def gather(
        self,
        wanted: Table,
        request: Callable[[Table], Request],
        parse: Callable[[Table, bytes], Table],
        *,
        size: int,
        empty: Table,
    ) -> Table:
        """Ask about many targets in batches. After a failure, the same call resumes.

        Parameters
        ----------
        wanted
            The targets, such as ``Targets.wanted``.
        request
            Makes the request for one batch of them.
        parse
            Takes the batch and the reply's bytes, and gives the matches. It fails as for `ask`.
        size
            The most targets in a batch.
        empty
            The result if there are no targets.

        Returns
        -------
        Table
            The batches' matches, stacked.
        """
        if not len(wanted):
            return empty
        journal = _Journal()
        parts: list[Table] = []

        def parse_and_keep(batch: Table, sent: Request, content: bytes) -> Table:
            part = parse(batch, content)
            if (len(parts) + 1) * size < len(wanted):  # nothing can fail after the last
                journal.keep(sent, content)
            return part

        for start in range(0, len(wanted), size):
            self.progress(start, len(wanted))
            sent = request(batch := wanted[start : start + size])
            if content := journal.recall(sent):
                parts.append(self._parse(functools.partial(parse, batch), content))
            else:
                parts.append(self.ask(sent, functools.partial(parse_and_keep, batch, sent)))
        journal.clear()
        self.progress(len(wanted), len(wanted))
        # An empty reply may have no columns, or ones of other types.
        parts = [part for part in parts if len(part)] or parts[:1]
        return vstack(parts, metadata_conflicts="silent")

    def _receive(self, request: Request, retry_timeout: bool) -> bytes:
        with _TURN_LOCK:
            now = time.monotonic()
            turn = max(now, _next_turn.get(self.name, now))
            _next_turn[self.name] = turn + self.interval
        if turn > now:
            time.sleep(turn - now)
        try:
            response, content = self._download(request)
        except requests.RequestException as error:
            raise self._explain(error, retry_timeout) from error
        self._has_answered = True
        status = response.status_code
        is_page = re.match(rb"(?i)\W*<(!doctype html|html|head|body|h1|p>)", content[:200])
        if status == 200 and not is_page:
            return content
        if self.diagnose:
            self.diagnose(content)
        said = f"{self.name} gave {'a web page' if status == 200 else f'HTTP status {status}'}"
        said += f" in place of data ({excerpt(content) or response.reason})."
        if status not in (200, 408, 429) and status < 500:
            raise FetchError(f"{said} Check the request.")
        asked = response.headers.get("Retry-After", "")
        wait = float(asked) if asked.isdecimal() else 0
        raise BusyError(f"{said} If the request is right, try again later.", wait)

    def _download(self, request: Request) -> tuple[requests.Response, bytes]:
        parts = {key: getattr(request, key) for key in ("params", "data", "json", "files", "auth")}
        parts["headers"] = {"User-Agent": f"astro-morphnet/{__version__}", **request.headers}
        parts["timeout"] = min(self._timeout, CONNECT_SECONDS), self._timeout
        content = bytearray()
        with self._session.request(request.method, request.url, stream=True, **parts) as response:
            for block in response.iter_content(1 << 16):
                content += block
                if len(content) > MAX_REPLY_BYTES:
                    raise FetchError(f"{self.name}'s reply is above 1 GiB. Ask for less.")
        return response, bytes(content)

    def _explain(self, error: requests.RequestException, retry_timeout: bool) -> FetchError:
        reason = getattr(error.args[0], "reason", None) if error.args else None
        # In urllib3 a refused connection and an unknown host are kinds of ConnectTimeoutError.
        if isinstance(reason, ConnectTimeoutError | ProxyError | SSLError):
            what = "certificates" if isinstance(reason, SSLError) else "network connection"
            return UnreachableError(f"Cannot reach {self.name}. Check your {what} and try again.")
        if isinstance(error, requests.Timeout):
            return (BusyError if retry_timeout else FetchError)(
                f"{self.name} did not answer within {self._timeout:g} s. "
                "Try again later, or raise timeout."
            )
        return BusyError(f"The connection to {self.name} broke off. Try again later.")

    def _parse(self, parse: Callable[[bytes], T], content: bytes) -> T:
        try:
            with ignoring(AstropyWarning):
                return parse(content)
        except (FetchError, OptionError):
            raise
        except Exception as error:  # parsers raise almost any type for a damaged reply
            cause = str(error).rstrip(".")
            raise FetchError(f"{self.name} gave an unusable reply: {cause}.") from error


class _Journal:
    """Checked replies, kept until their fetch ends. astroquery's cache would keep error pages.

    It only saves time, so a cache folder that cannot be used is passed over.
    """

    def __init__(self) -> None:
        self.used: list[Path] = []
        with contextlib.suppress(OSError):
            for path in (get_cache_dir_path() / "morphnet").glob("*.reply"):
                if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                    path.unlink()

    def recall(self, request: Request) -> bytes | None:
        with contextlib.suppress(OSError):
            self.used.append(self._path(request))
            return self.used[-1].read_bytes()
        return None

    def keep(self, request: Request, content: bytes) -> None:
        with contextlib.suppress(OSError):
            self._path(request).parent.mkdir(parents=True, exist_ok=True)
            with atomic_output(self._path(request), overwrite=True) as temporary:
                temporary.write_bytes(content)

    def clear(self) -> None:
        with contextlib.suppress(OSError):
            for path in self.used:
                path.unlink(missing_ok=True)

    def _path(self, request: Request) -> Path:
        key = repr(
            (request.url, request.params, request.data, request.json, request.files)
        ).encode()
        return get_cache_dir_path() / "morphnet" / f"{hashlib.sha256(key).hexdigest()[:32]}.reply"


def excerpt(content: bytes) -> str:
    """Give the start of a reply's words, on one line."""
    text = as_text(content[:20000])
    text = html.unescape(re.sub(r"(?is)<(style|script)\b.*?(</\1>|$)|<[^<>]*>", " ", text))
    return " ".join(printable(text).split())[:200]
