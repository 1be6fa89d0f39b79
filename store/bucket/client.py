"""The requests to a bucket, made with obstore. They block, and raise `BucketError`."""

import os
import re
import time
from collections.abc import Generator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager
from datetime import timedelta
from functools import cache, partial
from typing import TYPE_CHECKING

from ...engine.errors import Refusal
from .address import Address, checked_endpoint
from .outages import Breaker, BucketError, in_background, is_on_event_loop

if TYPE_CHECKING:
    from obstore.store import S3Config, S3Store

TIMEOUT_S = 30
BYTES_PER_TIMEOUT = 16 * 1024 * 1024
"""A larger object gets more time. None is sent in parts, since a crash would leave those behind."""
MIN_PATIENCE_S, MAX_PATIENCE_S = 0.75, 10
BYTES_PER_PATIENCE = 2 * 1024 * 1024
"""The event loop waits for so much about three times as long as the last read took."""

_PROBE = "probe"
_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_LOGINS = (
    _KEYS,
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)
"""The variables of each way in which obstore can get credentials."""


class Bucket:
    """One database's folder in a bucket. Any thread may use it."""

    def __init__(self, folder: str, address: Address) -> None:
        self.folder, self.address = folder, address
        self.url = f"{address.url}{folder}/"
        self._client = cache(self._connect)
        self._reads = Breaker(address.url, partial(self._get, _PROBE, 0))
        self._writes = Breaker(address.url, self.try_out)
        self._patience_s = MIN_PATIENCE_S

    def read(self, key: str, size: int) -> bytes | None:
        """None if there is no such object."""
        get = self._get_or_give_up if is_on_event_loop() else self._get
        return self._reads.call(partial(get, key, size))

    def check_writable(self) -> None:
        """Raises if a write is known to be in vain."""
        self._writes.call(partial(self._client, 0))

    def write(self, objects: Mapping[str, bytes]) -> None:
        """They are sent together. S3 acknowledges an object only once it is durable."""

        def put_all() -> None:
            sent = [in_background(partial(self._put, *each)) for each in objects.items()]
            for each in wait(sent).done:
                each.result()

        self._writes.call(put_all)

    def keys(self, prefix: str) -> list[str]:
        with self._errors("list"):
            pages = self._client(0).list(prefix)  # pyright: ignore[reportUnknownMemberType]
            return [each["path"] for page in pages for each in page]

    def delete(self, keys: list[str]) -> None:
        with self._errors("delete from"):
            if keys:
                self._client(0).delete(keys)

    def try_out(self) -> None:
        """Makes every kind of request that will be needed."""
        self._put(_PROBE, b"")
        self._get(_PROBE, 0)
        self.keys(_PROBE)
        self.delete([_PROBE])

    def _put(self, key: str, data: bytes) -> None:
        with self._errors("write to"):
            self._client(len(data) // BYTES_PER_TIMEOUT).put(key, data, use_multipart=False)

    def _get(self, key: str, size: int) -> bytes | None:
        with self._errors("read from"):
            client, began = self._client(size // BYTES_PER_TIMEOUT), time.monotonic()
            try:
                data = bytes(client.get(key).bytes())
            except FileNotFoundError as error:
                if _code_in(error) != "NoSuchKey":  # such as a proxy's 404, or no such bucket
                    raise
                return None
        took_s = (time.monotonic() - began) / max(1, size / BYTES_PER_PATIENCE)
        self._patience_s = min(max(3 * took_s, MIN_PATIENCE_S), MAX_PATIENCE_S)
        return data

    def _get_or_give_up(self, key: str, size: int) -> bytes | None:
        """The request goes on, so a bucket that is only slow is given more time after it."""
        self._client(size // BYTES_PER_TIMEOUT)
        patience_s = self._patience_s * max(1, size / BYTES_PER_PATIENCE)
        try:
            return in_background(partial(self._get, key, size)).result(patience_s)
        except TimeoutError:
            raise self._failure("read from", "it does not answer in time") from None

    def _connect(self, extra_timeouts: int) -> "S3Store":
        try:
            from obstore.store import S3Store
        except ImportError:
            cause = 'that needs an extra. In the clone, run: pip install ".[s3]"'
            raise self._failure("use", cause) from None
        if problem := _problem_with_credentials():
            raise self._failure("use", problem)
        with self._errors("use"):
            config: S3Config = {"region": self.address.region}
            if endpoint := checked_endpoint(self.address.endpoint):
                config["aws_endpoint_url_s3"] = endpoint  # which no variable overrides
            return S3Store(
                self.address.name,
                prefix=self.address.prefix + self.folder,
                config=config,
                client_options={
                    "allow_http": (endpoint or "").startswith("http:"),
                    "timeout": timedelta(seconds=TIMEOUT_S * (1 + extra_timeouts)),
                },
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=TIMEOUT_S)},
            )

    @contextmanager
    def _errors(self, verb: str) -> Generator[None]:
        try:
            yield
        except BucketError:
            raise
        except Exception as error:  # obstore raises built-in errors as well as its own
            raise self._failure(verb, _cause_of(error)) from None

    def _failure(self, verb: str, cause: str) -> BucketError:
        where = f" at {self.address.endpoint}" if self.address.endpoint else ""
        return BucketError(f"cannot {verb} the bucket {self.address.url}{where}: {cause}")


@cache
def bucket_at(folder: str, address: Address) -> Bucket:
    """One for the process, so that all its stores share connections, and know of an outage."""
    return Bucket(folder, address)


def _problem_with_credentials() -> str | None:
    """Without any, obstore would ask the cloud's metadata address, wherever it is running."""
    if not any(all(map(os.environ.get, names)) for names in _LOGINS):
        return f"there are no credentials. Set {' and '.join(_KEYS)}"
    for name in (*_KEYS, "AWS_SESSION_TOKEN"):
        if not os.environ.get(name, "").isprintable():
            return f"{name} holds a line break or another control character"
    return None


def _code_in(error: Exception) -> str | None:
    found = re.search(r"<Code>(\w+)</Code>", str(error))
    return found and found[1]


def _cause_of(error: Exception) -> str:
    """In one line. The rest of a server's answer is left out, since it may quote a token."""
    from obstore.exceptions import PermissionDeniedError, UnauthenticatedError

    code, text = _code_in(error), str(error)
    if isinstance(error, Refusal):
        return text
    if isinstance(error, PermissionDeniedError | UnauthenticatedError):
        return f"access is denied ({code or 'no reason given'}). Check {' and '.join(_KEYS)}"
    if status := re.search(r"status code: (\d+[\w ]*)", text):
        return f"it answers {status[1]}{f' ({code})' if code else ''}"
    if "kind: Timeout" in text:
        return "it does not answer in time"
    if "kind: Connect" in text:
        is_tls = "Certificate" in text
        return "its certificate is not trusted" if is_tls else "no connection can be made"
    if "error sending request" in text:
        return "the connection was lost"
    return text.partition("\n")[0].rpartition(" - ")[2]
