"""One run as one file, to be read on another machine."""

from hashlib import sha256
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, structs

from ..engine import events as e
from ..engine.data import Batch, Digest, Millis
from ..engine.errors import Refusal
from ..engine.state import RunState
from ..runs.payloads import Payloads, redaction_mark
from ..store.formats import FIRST_TO_LOG_ERASURES, FORMAT_VERSION
from ..store.interface import Store
from ..store.log_format import decode_workflow, digest_of, from_row
from ..store.rows import Body, EventRow, Identity
from ..store.tables import OUTLINE
from .redaction import without_tokens
from .verify import Evidence, Verification, examine, verify
from .verify.decisions import LAST_MOMENT
from .verify.references import named_by

FORMAT = "stepfold run"
MAX_BYTES = 512 * 1024 * 1024
MAX_ERASED_ITEMS = 10_000_000
"""They take no room in the file, yet a reader is shown a stand-in for each."""

_RunId = Annotated[str, Meta(pattern=r"\A[0-9a-v]{16}\Z")]
_Moment = Annotated[int, Meta(ge=0, le=LAST_MOMENT)]


class Contents(Struct, frozen=True, forbid_unknown_fields=True):
    id: _RunId
    salt: bytes
    workflow: str
    workflow_name: str
    mode: str
    started_at: _Moment
    parent: str | None
    origin: str | None
    workflows: dict[str, str]
    events: list[tuple[int, str, Millis, str, bytes]]
    """Step, type, time, body and hash."""
    texts: dict[Digest, str]
    """The payloads that are UTF-8, so that what is about to be sent away can be searched."""
    files: dict[Digest, bytes]


class _Heading(Struct):
    format: str
    version: int


class Archive(_Heading):
    checksum: str
    """Against accidents, for what the log's own hashes do not cover."""
    run: Contents


def sealed(contents: Contents, version: int = FORMAT_VERSION) -> bytes:
    """A file has the version of the store that it was exported from."""
    return msgspec.json.encode(Archive(FORMAT, version, _checksum(contents), contents)) + b"\n"


def _checksum(contents: Contents) -> str:
    return sha256(msgspec.json.encode(contents)).hexdigest()


def export_run(store: Store, identity: Identity) -> tuple[bytes, Verification]:
    """The file, and what `verify` will say of the run once it is imported."""
    rows = list(store.events(identity.id))
    verdict = verify(store, identity.id)
    if verdict is None or verdict.faults:
        cause = verdict.faults[0] if verdict else "it has just been deleted"
        raise Refusal(f"run {identity.id} cannot be exported: {cause}")

    payloads = Payloads(store, identity).named_in(row.body.encode() for row in rows)
    texts: dict[Digest, str] = {}
    files: dict[Digest, bytes] = {}
    for digest, data in _redacted(identity.salt, payloads).items():
        try:
            texts[digest] = data.decode()
        except UnicodeDecodeError:
            files[digest] = data

    fixed = {name: value for name, value in structs.asdict(identity).items() if name != "key"}
    contents = Contents(
        **fixed,
        workflows={name: (store.workflow(name) or b"").decode() for name in _versions(rows)},
        events=[(row.step, row.type, row.at, row.body, row.hash) for row in rows],
        texts=texts,
        files=files,
    )
    data = sealed(contents, store.format)
    return data, ExportedRun(data).verdict


def _versions(rows: list[EventRow]) -> list[str]:
    kinds = (e.RunStarted, e.WorkflowChanged)
    names = [kind.__name__ for kind in kinds]
    events = (from_row(row).event for row in rows if row.type in names)
    return [event.workflow for event in events if isinstance(event, kinds)]


def _redacted(salt: bytes, payloads: dict[Digest, Body]) -> dict[Digest, bytes]:
    redacted: dict[Digest, bytes] = {}
    for digest, body in payloads.items():
        data = bytes(body)
        redacted[digest] = masked = without_tokens(data)
        if masked != data:
            mark = redaction_mark(salt, digest, masked)
            redacted[digest_of(salt, mark)] = mark
    return redacted


class ExportedRun:
    """The run in an exported file. Making one verifies it, and refuses it unless all is well."""

    def __init__(self, data: bytes) -> None:
        archive = _unsealed(data)
        contents, logs_erasures = archive.run, archive.version >= FIRST_TO_LOG_ERASURES
        fields = (name for name in Identity.__struct_fields__ if name != "key")
        self.identity = Identity(**{name: getattr(contents, name) for name in fields})
        self.rows = [EventRow(contents.id, n, *row) for n, row in enumerate(contents.events, 1)]
        self.payloads = contents.files | {d: text.encode() for d, text in contents.texts.items()}
        workflows = {name: text.encode() for name, text in contents.workflows.items()}

        payloads = self.payloads
        evidence = Evidence(
            self.identity, self.rows, payloads, payloads.get, workflows.get, logs_erasures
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


def _items_named(rows: list[EventRow]) -> int:
    named = (each for row in rows for each in named_by(from_row(row).event))
    return sum(each.count for each in named if isinstance(each, Batch))


def _unsealed(data: bytes) -> Archive:
    if len(data) > MAX_BYTES:
        raise Refusal(f"the run takes more than the limit of {MAX_BYTES >> 20} MB")
    try:
        heading = msgspec.json.decode(data, type=_Heading)
        if heading.format != FORMAT:
            raise Refusal("it is not an exported run")
        if not 1 <= heading.version <= FORMAT_VERSION:
            raise Refusal(
                f"it is in version {heading.version} of the format, and this stepfold reads "
                f"up to version {FORMAT_VERSION}. Import it with the stepfold that exported it"
            )
        archive = msgspec.json.decode(data, type=Archive)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(f"it is damaged, or not an exported run: {error}") from None
    if archive.checksum != _checksum(archive.run):
        raise Refusal("it is damaged: it does not match its checksum")
    return archive
