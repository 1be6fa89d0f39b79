"""`bucket`."""

import click

from ...audit.phrases import counted
from ...scheduler import Runtime, Settings
from ...store.bucket.address import address_of
from ...store.bucket.choice import BUCKETS, bucket_named, chosen, runs_with_objects
from ...store.bucket.client import Bucket
from ...store.interface import Store
from ..options import common, store_if_any
from ..terminal import print_json, say


@click.command()
@click.argument("url", metavar="[s3://NAME/PREFIX]", required=False)
@click.option("--endpoint", metavar="URL", help="The server's address, unless it is Amazon's.")
@click.option("--region", metavar="NAME", help="The bucket's region.  [default: us-east-1]")
@click.option("--off", is_flag=True, help="Keep new data in the database again.")
@common
def bucket(
    url: str | None, endpoint: str | None, region: str | None, off: bool, db: str, as_json: bool
) -> None:
    """Keep files and large lists in an S3-compatible bucket.

    Without a bucket, it shows the choice. The bucket is tried first, and then every process of the
    database uses it. Data that is stored already stays where it is.

    Each process needs the extra `s3`, and credentials in AWS_ACCESS_KEY_ID and
    AWS_SECRET_ACCESS_KEY. Those are never stored. The endpoint and the region are, and by default
    they come from AWS_ENDPOINT_URL and AWS_REGION.
    """
    if url and off:
        raise click.UsageError("Give a bucket or --off, not both.")
    if url is None and (endpoint or region):
        raise click.UsageError("--endpoint and --region go with a bucket: s3://NAME/PREFIX.")
    if url is not None or off:
        address = None if url is None else address_of(url, endpoint, region)
        with Runtime.open(Settings(db), "write" if off else "create", uses_key=False) as runtime:
            runtime.upkeep.choose_bucket(address)
    with store_if_any(db) as store:
        _show(store, as_json)


def _show(store: Store | None, as_json: bool) -> None:
    current = chosen(store) if store else None
    folders = [folder for folder, _ in runs_with_objects(store)] if store else []
    known = [bucket_named(store, folder) for folder in BUCKETS.all(store)] if store else []
    earlier = [each for each in known if each is not current and each.folder in folders]

    def described(bucket: Bucket) -> dict[str, object]:
        endpoint, region = bucket.address.endpoint, bucket.address.region
        runs = folders.count(bucket.folder)
        return {"url": bucket.url, "endpoint": endpoint, "region": region, "runs": runs}

    def in_words(bucket: Bucket) -> str:
        where = bucket.address.endpoint or bucket.address.region
        runs = counted(folders.count(bucket.folder), "run")
        return f"{bucket.url} ({where}), which has data of {runs}"

    if as_json:
        print_json(
            {"bucket": current and described(current), "earlier": [*map(described, earlier)]}
        )
        return
    say(f"New files and large lists go to {in_words(current) if current else 'the database'}.")
    for each in earlier:
        say(f"Still needed: {in_words(each)}.")
