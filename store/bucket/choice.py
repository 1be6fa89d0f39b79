"""Which bucket takes new payloads. It is a record, so that all of a database's processes agree."""

from secrets import token_hex

from ..interface import Store, StoreError, write_now
from ..records import Records
from ..rows import Write
from .address import Address
from .client import Bucket, bucket_at

BUCKETS = Records("buckets", Address)
"""Each that has ever been chosen, by the name of this database's folder in it, which is random."""
CHOICE = Records("bucket choice", str)
"""Its one record, `folder`, names one of those."""
RUN_FOLDERS = Records("bucket runs", bytes)
"""The runs that may have objects, as `FOLDER/RUN`."""


def chosen(store: Store) -> Bucket | None:
    folder = CHOICE.get(store, "folder")
    return bucket_named(store, folder) if folder else None


def bucket_named(store: Store, folder: str) -> Bucket:
    if (address := BUCKETS.get(store, folder)) is None:
        raise StoreError(f"the database does not say in which bucket its folder {folder} is")
    return bucket_at(folder, address)


def runs_with_objects(store: Store) -> list[tuple[str, str]]:
    """Each as its bucket's folder and its id."""
    return [(each[0], each[2]) for each in (name.partition("/") for name in RUN_FOLDERS.all(store))]


def choose(store: Store, address: Address | None) -> None:
    """Raises `BucketError`, and changes nothing, unless the bucket works."""
    changes = [CHOICE.delete("folder")]
    if address:
        bucket = _known_at(store, address) or Bucket(token_hex(8), address)
        bucket.try_out()
        changes = [BUCKETS.put(bucket.folder, address), CHOICE.put("folder", bucket.folder)]
    write_now(store, Write(changes=changes))


def _known_at(store: Store, address: Address) -> Bucket | None:
    """A bucket is chosen again, or it has moved to another endpoint with all of its objects."""
    known = BUCKETS.all(store)
    for folder in (folder for folder, each in known.items() if each.url == address.url):
        bucket = Bucket(folder, address)
        if known[folder] == address or _has_moved(store, bucket):
            return bucket
    return None


def _has_moved(store: Store, bucket: Bucket) -> bool:
    runs = [run for folder, run in runs_with_objects(store) if folder == bucket.folder]
    return any(map(bucket.keys, runs[:10]))
