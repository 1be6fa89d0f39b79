"""stepfold under big work: its memory for a large file, and small runs beside a large one."""

import json
import statistics
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from urllib.request import Request, urlopen

import service
from client import Exchange, WrongReply, matches, median_ms, post, repeat
from processes import peak_mb
from servers import Server, Took, stepfold, stepfold_server
from table import Row, at_most
from workflows import Json, assign, chain, code, download, hooked, link, node, upload

FILE_MB = 300
MEMORY_MB = 200
SIDE = 1000
"""The large run pairs each of so many items with each of so many others."""
SMALL_CALLERS = 4
PAUSE_S = 0.01
SLOWEST_MS = 1000


def file_on_disk(folder: Path) -> Iterator[Row]:
    label = assign("Label", keep=True, seen=("boolean", True))
    nodes = [_read(folder), label, node("Pass", "noOp"), node("First", "limit"), _write(folder)]
    (folder / "workflow.json").write_text(json.dumps(chain(*nodes)))
    receipt = _make_source(folder, FILE_MB)
    took = stepfold(folder, "run", "workflow.json", "--allow-files", folder)
    _check_copy(folder, receipt)
    yield _row(f"{FILE_MB} MB through five nodes", took)
    yield _row("`export` of that run", stepfold(folder, "export", "last", "-o", "export"))
    # An import verifies the file, so this also checks the export.
    yield _row("`import` of that export", stepfold(folder, "import", "export", "--db", "other.db"))


def http_download(folder: Path) -> Iterator[Row]:
    nodes = download("Get", f"/files/1?mb={FILE_MB}"), _write(folder)
    yield _served(folder, f"HTTP Request downloads {FILE_MB} MB", nodes, lambda url: _ask(url, b""))
    _check_copy(folder, service.receipt(service.file(1, FILE_MB)))


def http_upload(folder: Path) -> Iterator[Row]:
    receipt = _make_source(folder, FILE_MB)

    def call(url: str) -> None:
        _require(json.loads(_ask(url, b"")), [receipt])

    yield _served(
        folder, f"HTTP Request uploads {FILE_MB} MB", (_read(folder), upload("Put")), call
    )


def webhook_upload(folder: Path) -> Iterator[Row]:
    receipt = _make_source(folder, FILE_MB)
    with (folder / "source").open("rb") as source:
        title = f"A webhook receives {FILE_MB} MB"
        yield _served(folder, title, (_write(folder),), lambda url: _ask(url, source))
    _check_copy(folder, receipt)


def webhook_download(folder: Path) -> Iterator[Row]:
    receipt = _make_source(folder, FILE_MB)
    nodes = _read(folder), node("Respond", "respondToWebhook", 1.1, respondWith="binary")

    def call(url: str) -> None:
        with urlopen(url, b"") as reply:
            _require(_receipt_of(reply), receipt)

    yield _served(folder, f"A webhook replies with {FILE_MB} MB", nodes, call)


def beside_a_million(folder: Path) -> Iterator[Row]:
    def make(name: str, field: str) -> Json:
        item = f"{{{field}: $json.body.n + i, lines: [{{count: i}}], name: `{name} ${{i}}`}}"
        return code(name, f"return Array.from({{length: {SIDE}}}, (_, i) => ({item}));")

    shops, merge = (
        make("Shops", "shop"),
        node("Pair", "merge", 3.2, mode="combine", combineBy="combineAll"),
    )
    mark = assign("Mark", keep=True, seen=("boolean", True))
    last = node("Last", "limit", keep="lastItems")
    big = hooked("big", make("Orders", "order"), merge, mark, last)
    link(link(big, big["nodes"][0], shops), shops, merge, index=1)
    small = hooked("small", assign("Add", n=("number", "={{ Math.abs($json.body.n) + 1 }}")))

    def big_call(seed: int) -> Exchange:
        return post("big", {"n": seed}, [{"order": seed + SIDE - 1, "shop": seed + SIDE - 1}])

    def small_call(seed: int) -> Exchange:
        time.sleep(PAUSE_S)
        return post("small", {"n": seed}, [{"n": seed + 1}])

    with _serving(folder, big, small) as server, ThreadPoolExecutor(1 + SMALL_CALLERS) as pool:
        median_ms(server.port, small_call, 20)
        running = pool.submit(median_ms, server.port, big_call, 1)
        ask = partial(repeat, server.port, small_call, lambda _: running.done())
        callers = [pool.submit(ask) for _ in range(SMALL_CALLERS)]
        small_ms = [1000 * seconds for caller in callers for seconds in caller.result()]
        yield {
            f"Beside a run of {SIDE**2:,} items": f"{len(small_ms):,} small runs",
            "Median, ms": statistics.median(small_ms),
            "Slowest, ms": max(small_ms),
            "Target": at_most(max(small_ms), SLOWEST_MS),
            "The large run, s": running.result() / 1000,
            "Peak, MB": peak_mb(server.pid),
        }


WORKLOADS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "file-on-disk": file_on_disk,
    "http-download": http_download,
    "http-upload": http_upload,
    "webhook-upload": webhook_upload,
    "webhook-download": webhook_download,
    "million": beside_a_million,
}


def _row(title: str, took: Took) -> Row:
    row: Row = {"Work": title, "Seconds": took.seconds, "Peak, MB": took.peak_mb}
    return row | {"Target": at_most(took.peak_mb, MEMORY_MB)}


def _served(
    folder: Path, title: str, nodes: tuple[Json, ...], call: Callable[[str], object]
) -> Row:
    """One call to a new server, whose peak is therefore that call's."""
    with _serving(folder, hooked("large", *nodes)) as server:
        began = time.perf_counter()
        call(f"http://127.0.0.1:{server.port}/webhook/large")
        return _row(title, Took(time.perf_counter() - began, peak_mb(server.pid)))


@contextmanager
def _serving(folder: Path, *documents: Json) -> Generator[Server]:
    (folder / "workflows.json").write_text(json.dumps(documents))
    stepfold(folder, "deploy", "workflows.json", "--allow-files", folder)
    with stepfold_server(folder, "--allow-files", folder) as server:
        yield server


def _ask(url: str, body: bytes | BinaryIO) -> bytes:
    with urlopen(Request(url, body, {"Content-Type": "application/octet-stream"})) as reply:
        return reply.read()


def _read(folder: Path) -> Json:
    return node("Read", "readWriteFile", fileSelector=str(folder / "source"))


def _write(folder: Path) -> Json:
    return node("Write", "readWriteFile", operation="write", fileName=str(folder / "copy"))


def _make_source(folder: Path, megabytes: int) -> dict[str, int]:
    with (folder / "source").open("wb") as source:
        source.writelines(service.file(1, megabytes))
    return service.receipt(service.file(1, megabytes))


def _receipt_of(file: BinaryIO) -> dict[str, int]:
    return service.receipt(iter(partial(file.read, 2**20), b""))


def _check_copy(folder: Path, receipt: dict[str, int]) -> None:
    with (folder / "copy").open("rb") as copy:
        _require(_receipt_of(copy), receipt)


def _require(value: Any, wanted: Any) -> None:
    if not matches(value, wanted):
        raise WrongReply(f"{value}, where {wanted} is right")
