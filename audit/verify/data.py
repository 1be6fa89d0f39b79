"""A run's payloads: each must match its digest, and each that is named must be there."""

from collections.abc import Sequence

import msgspec

from ...engine.data import Batch, Digest
from ...engine.events import Entry
from ...nodes.sdk.items import decode_items
from ...runs.copying import redaction_mark
from ...runs.pieces import index_in
from ...runs.sealed import for_readers
from ...store.interface import MissingPayload
from ...store.log_format import digest_of
from ..phrases import counted
from .evidence import Evidence, Fault, Verification
from .references import Named, Reference, files_in, named_by, named_in_message


class DataCheck:
    def __init__(self, evidence: Evidence, verdict: Verification) -> None:
        self._evidence = evidence
        self._verdict = verdict
        self._salt = evidence.identity.salt
        self._seen: set[Reference | Batch] = set()
        self._is_intact: dict[Digest, bool] = {}

    def check(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._follow(named_by(entry.event), entry)
        digests = self._evidence.digests
        if self._salt:
            for digest in digests:
                if digest not in self._is_intact:
                    self._read(digest, None)
        elif digests:
            self._fault(f"the run is erased, yet has {counted(len(digests), 'payload')}", None)

    def _follow(self, named: Named, entry: Entry) -> None:
        for each in named:
            if each not in self._seen:
                self._seen.add(each)
                try:
                    self._follow(self._open(each, entry), entry)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    digest = each.payload if isinstance(each, Batch) else each.digest
                    self._fault(f"payload {digest} does not have the form that it should", entry)

    def _open(self, named: Reference | Batch, entry: Entry) -> Named:
        if isinstance(named, Reference):
            if named.digest is None:
                return ()
            if named.decode:
                data = self._whole(named.digest, entry)
                return () if data is None else named_in_message(named.decode(data))
            index = index_in(self._read(named.digest, entry) or b"")
            return map(Reference, index.pieces) if index else ()

        if named.count < 0:
            self._fault(f"it counts {named.count:,} items", entry)
        elif named.payload is None:
            if named.count not in (0, 1):
                self._fault(f"it counts {named.count:,} items, and names no payload", entry)
        elif (index := index_in(self._read(named.payload, entry) or b"")) and index.counts:
            self._check_count(named, sum(index.counts), entry)
            return map(Batch, index.counts, index.pieces)
        elif (data := self._whole(named.payload, entry)) is not None:
            items = decode_items(data)
            self._check_count(named, len(items), entry)
            return files_in(items)
        return ()

    def _check_count(self, batch: Batch, count: int, entry: Entry) -> None:
        if count != batch.count:
            held = counted(count, "item")
            self._fault(f"payload {batch.payload} holds {held}, not {batch.count:,}", entry)

    def _whole(self, digest: Digest, entry: Entry) -> bytes | None:
        stored = self._read(digest, entry)
        index = index_in(stored or b"")
        pieces = [self._read(each, entry) for each in index.pieces] if index else [stored]
        return None if None in pieces else b"".join(map(for_readers, filter(None, pieces)))

    def _read(self, digest: Digest, entry: Entry | None) -> bytes | None:
        """As it is stored. None if it is erased, missing or changed."""
        if not self._salt or self._is_intact.get(digest) is False:
            return None
        try:
            data = self._evidence.payload(digest)
        except MissingPayload as error:
            self._is_intact[digest] = False
            self._fault(str(error), entry)
            return None
        if digest not in self._is_intact:
            problem = self._problem(digest, data)
            self._is_intact[digest] = problem is None
            if problem:
                self._fault(f"payload {digest} {problem}", entry)
                return None
        return data

    def _problem(self, digest: Digest, data: object) -> str | None:
        if data is None:
            return "is missing"
        if isinstance(data, bytes):
            if digest_of(self._salt, data) == digest:
                return None
            mark = redaction_mark(self._salt, digest, data)
            if self._evidence.payload(digest_of(self._salt, mark)) == mark:
                self._verdict.redacted.append(digest)
                return None
        return "has been changed"

    def _fault(self, text: str, entry: Entry | None) -> None:
        self._verdict.faults.append(
            Fault("payload", text, entry and entry.seq, entry and entry.step)
        )
