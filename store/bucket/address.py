"""Where a bucket is. Every part is checked here, since obstore panics on a malformed one."""

import os
import re

from msgspec import Struct

from ...engine.errors import Refusal

_URL = re.compile(r"s3://([\w.-]+)((?:/[\w-][\w.=-]*)*)/?", re.ASCII)
_ENDPOINT = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d+)?(?:/[\w.-]+)*", re.ASCII)
_REGION = re.compile(r"[\w-]+", re.ASCII)


class Address(Struct, frozen=True):
    name: str
    prefix: str
    """It is empty, or ends with a slash."""
    endpoint: str | None
    """None is Amazon's own."""
    region: str

    @property
    def url(self) -> str:
        return f"s3://{self.name}/{self.prefix}"


def address_of(url: str, endpoint: str | None, region: str | None) -> Address:
    """What is not given comes from the usual AWS variables."""
    if not (parts := _URL.fullmatch(url)):
        raise Refusal(
            "give the bucket as s3://NAME or s3://NAME/PREFIX, in letters, digits and . _ - /"
        )
    region = region or _variable("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
    if not _REGION.fullmatch(region):
        raise Refusal(f"{region!r} is not the name of a region")
    prefix = f"{parts[2]}/".lstrip("/")
    return Address(parts[1], prefix, checked_endpoint(endpoint), region)


def checked_endpoint(given: str | None) -> str | None:
    from ada_url import check_url

    endpoint = given or _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    if endpoint and not (_ENDPOINT.fullmatch(endpoint.rstrip("/")) and check_url(endpoint)):
        # It is not quoted, since it may hold a password.
        raise Refusal("give the endpoint as https://HOST or http://HOST:PORT, with no login in it")
    return endpoint and endpoint.rstrip("/")


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
