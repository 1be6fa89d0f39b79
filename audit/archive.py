"""One run as one file, to be read on another machine."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from ..engine import events as e
from ..engine.data import Batch, Digest
from ..engine.errors import Refusal, errors_about
from ..engine.state import RunState
from ..nodes.sdk.text import is_utf8
from ..runs.copying import named_in, redaction_mark
from ..runs.payloads import Payloads
from ..runs.redaction import with_tokens_masked
from ..store.bucket.pointers import is_pointer
from ..store.formats import FIRST_TO_LOG_ERASURES
from ..store.interface import Store
from ..store.log_format import decode_workflow, digest_of, from_row
from ..store.rows import Body, EventRow, Identity
from ..store.spool import Spool
from ..store.tables import OUTLINE
from .archive_format import Archive, Log, read_archive, written
from .verify import Evidence, Verification, examine, verify
from .verify.references import named_by

ENDING = ".stepfold.json"
MAX_ERASED_ITEMS = 10_000_000
"""They take no room in the file, yet a reader is shown a stand-in for each."""


def export_run(store: Store, identity: Identity) -> tuple[Iterator[bytes], Verification]:
    """The file in parts, and what `verify` will say of the run once it is imported.

    The parts come from a temporary file, so they no longer need the store.
    """
    rows = list(store.events(identity.id))
    verdict = verify(store, identity.id)
    if verdict is None or verdict.faults:
        cause = verdict.faults[0] if verdict else "it has just been deleted"
        raise Refusal(f"run {identity.id} cannot be exported: {cause}")

    spool = Spool(store.files())
    named = named_in(Payloads(store, identity), (row.body.encode() for row in rows))
    texts: dict[Digest, Body] = {}
    files: dict[Digest, Body] = {}
    for digest, body in named.items():
        data = with_tokens_masked(stored := bytes(body))
        (texts if is_utf8(data) else files)[digest] = spool.add(data)
        if data != stored:
            mark = redaction_mark(identity.salt, digest, data)
            texts[digest_of(identity.salt, mark)] = mark

    fixed = {name: value for name, value in structs.asdict(identity).items() if name != "key"}
    log = Log(
        **fixed,
        workflows={name: (store.workflow(name) or b"").decode() for name in _versions(rows)},
        events=[(row.step, row.type, row.at, row.body, row.hash) for row in rows],
    )
    archive = Archive(store.format, log, texts, files)
    return written(archive), ExportedRun(archive).verdict


def _versions(rows: list[EventRow]) -> list[str]:
    kinds = (e.RunStarted, e.WorkflowChanged)
    names = [kind.__name__ for kind in kinds]
    events = (from_row(row).event for row in rows if row.type in names)
    return [event.workflow for event in events if isinstance(event, kinds)]


class ExportedRun:
    """The run in an exported file. Making one verifies it, and refuses it unless all is well."""

    def __init__(self, archive: Archive) -> None:
        log, logs_erasures = archive.log, archive.version >= FIRST_TO_LOG_ERASURES
        fields = (name for name in Identity.__struct_fields__ if name != "key")
        self.identity = Identity(**{name: getattr(log, name) for name in fields})
        self.rows = [EventRow(log.id, n, *row) for n, row in enumerate(log.events, 1)]
        self.payloads = archive.files | archive.texts
        workflows = {name: text.encode() for name, text in log.workflows.items()}

        evidence = Evidence(
            self.identity, self.rows, self.payloads, self._payload, workflows.get, logs_erasures
        )
        self.verdict, state = examine(evidence)
        if self.verdict.faults or state is None:
            raise Refusal(f"the run in it does not verify: {self.verdict.faults[0]}")
        if self.verdict.is_erased and _items_named(self.rows) > MAX_ERASED_ITEMS:
            raise Refusal(f"the erased run in it counts more than {MAX_ERASED_ITEMS:,} items")
        self.state: RunState = state
        self.workflow = decode_workflow(workflows[state.workflow])
        # An outline must never be taken for the workflow whose hash the log names.
        self.workflows = {
            name if digest_of(b"", workflows[name]) == name else name + OUTLINE: workflows[name]
            for name in _versions(self.rows)
        }

    def _payload(self, digest: Digest) -> bytes | None:
        data = bytes(self.payloads[digest]) if digest in self.payloads else None
        if is_pointer(data):
            raise Refusal(f"its payload {digest} points into a bucket, as none of an export does")
        return data


def exports_at(path: Path, spool: Spool) -> list[ExportedRun]:
    """The run in that file, or those in a folder's files that are named as `export` names them."""
    files = sorted(path.rglob(f"*{ENDING}")) if path.is_dir() else [path]
    if not files:
        raise Refusal(f"{path}: the folder has no file that ends in {ENDING}")
    return [_export_in(file, spool) for file in files]


def _export_in(path: Path, spool: Spool) -> ExportedRun:
    try:
        with path.open("rb") as file, errors_about(path):
            return ExportedRun(read_archive(file.read, spool))
    except OSError as error:
        raise Refusal(f"{path}: cannot read it: {error.strerror}") from None


def _items_named(rows: list[EventRow]) -> int:
    named = (each for row in rows for each in named_by(from_row(row).event))
    return sum(each.count for each in named if isinstance(each, Batch))
