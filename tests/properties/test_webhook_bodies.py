"""Any request to a webhook starts a run, or is refused with its cause and leaves nothing."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepfold.store.rows import RunFilter
from support import Finished, chain, complete, node
from support.mutations import examples, mutated, spliced
from support.server import InProcess, webhook

JSON = {"a": [1, {"b": "c"}]}
BODIES = {
    "application/json": b'{"a": [1.5, {"b": "\\u00e9"}]}',
    "application/x-www-form-urlencoded": b"a=1&a=%C3%A9&b[c]=+&d",
    "application/xml": b'<?xml version="1.0"?><a b="c"><d>&amp;</d><![CDATA[e]]></a>',
    "text/plain": "é".encode(),
    "application/octet-stream": b"%PDF-1.4",
    "multipart/form-data; boundary=b": (
        b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n'
        b'--b\r\nContent-Disposition: form-data; name="f"; filename="a.txt"\r\n'
        b"Content-Type: text/plain; charset=utf-8\r\n\r\n2\r\n--b--\r\n"
    ),
}
PIECES = (b"\r\n", b'"', b"%ff", b"\\ud800", b"&#xD800;", b"--b", b"*", b"[" * 300, b"<a>" * 300)
CHARSETS = ["utf-16", "latin1", "cp037", "utf-7", "idna", "base64", "", '"', "\xff"]
PARAMETERS = [
    *(f"; charset={name}" for name in CHARSETS),
    *("; charset*=x''%ff", "; charset*=%00''a", "; boundary*0=a; boundary*=b", "; boundary="),
]
NAMES = [
    *('filename="a/../b.txt"', "filename*=utf-8''%ff%00", "filename*=x''a", "filename=\xff"),
    *("filename*=idna''%ff", "filename*=utf-7''+2AA-", "filename*0=a; filename*=b", "filename"),
]
HOOKS = {
    "parsed": {},
    "raw": {"options": {"rawBody": True, "binaryPropertyName": "file"}},
    "old": {"version": 1, "options": {"binaryData": True}},
}


@st.composite
def requests(draw):
    kind = draw(st.sampled_from(list(BODIES)))
    sound = st.just(BODIES[kind])
    body = draw(sound | spliced(BODIES[kind], PIECES) | mutated(JSON) | st.binary(max_size=20))
    headers = {
        "Content-Type": kind + draw(st.just("") | st.sampled_from(PARAMETERS)),
        "Content-Disposition": f"attachment; {draw(st.sampled_from(NAMES))}",
    }
    if draw(st.integers(0, 9)) == 9:
        headers["Content-Encoding"] = "gzip"
        packed = gzip.compress(body, mtime=0)
        body = draw(st.just(packed) | spliced(packed))
    query = draw(st.text("a=&%f0[]+;", max_size=8))
    return f"/webhook/{draw(st.sampled_from(list(HOOKS)))}?{query}", body, headers


@pytest.fixture
def server(tmp_path):
    documents = [
        chain(node("Next"), start=webhook(path, **how), id=path) for path, how in HOOKS.items()
    ]
    with InProcess(tmp_path / "test.db", *documents) as served:
        yield served


@examples(200)
@given(request=requests())
def test_any_body_starts_a_run_or_is_refused(server, faults, request):
    store, newest = server.runtime.store, RunFilter(limit=1)
    before = store.runs(newest)
    reply = server.request("POST", *request)
    complete(server.runtime.idle())
    faults.check()
    if reply.status == 200:
        assert store.runs(newest) != before
        assert Finished(store, store.runs(newest)[0].identity.id).order == ["Webhook", "Next"]
    else:
        assert reply.status in (400, 413, 422), reply.text
        assert store.runs(newest) == before
