"""The stored form of data that holds a secret: a mark, the data encrypted, and the data masked."""

from ..store.rows import OWN_MARKS

MARK = OWN_MARKS + b"sealed\n"


def joined(encrypted: bytes, masked: bytes) -> bytes:
    """The encrypted part is text of one line."""
    return b"%b%b\n%b" % (MARK, encrypted, masked)


def encrypted_part(stored: bytes) -> bytes:
    return stored[len(MARK) : stored.index(b"\n", len(MARK))]


def for_readers(stored: bytes) -> bytes:
    """Any stored data, as it may be shown. It needs no key."""
    return stored[stored.find(b"\n", len(MARK)) + 1 :] if stored.startswith(MARK) else stored
