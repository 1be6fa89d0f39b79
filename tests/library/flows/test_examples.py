"""Each example in `examples/python` survives kill -9 at every step."""

import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from stepfold.audit.verify import verify
from stepfold.store import open_store
from stepfold.store.rows import RunFilter

EXAMPLES = Path(__file__).parents[3] / "examples" / "python"
KILLING = Path(__file__).with_name("killing.py")
PAGES, EVERY = (2000, 25) if os.environ.get("FULL_FAN_OUT") else (8, 1)
"""`make soak` has the full size. A kill at each of those steps would take too long."""


def survives(folder, name, *arguments, ends_with, every=1):
    """Gives the calls that were made, in order, and how often it was killed at which event."""
    words = [sys.executable, KILLING, str(every), EXAMPLES / f"{name}.py", *arguments]
    unkilled = subprocess.check_output(words, cwd=folder, text=True)
    for output in (unkilled, (folder / "output").read_text()):
        assert [line for line in output.splitlines() if line in ends_with] == ends_with

    calls, notes = {}, defaultdict(list)
    for kind, subject, *call in map(json.loads, (folder / "notes.jsonl").read_text().splitlines()):
        notes[kind].append(subject)
        if call:
            assert subject not in notes["success logged"], f"{call} was made again"
            assert calls.setdefault(subject, *call) == call[0], "two calls have one key"
    assert len(set(calls.values())) == len(calls), "one call has had its effect under two keys"
    assert notes["killed in"] == notes["killed after"]
    assert len(set(notes["killed in"])) == len(calls) // every

    with closing(open_store(str(folder / f"{name}.db"), "read")) as store:
        for row in store.runs(RunFilter()):
            assert verify(store, row.identity.id).faults == []
    return list(calls.values()), Counter(notes["killed at"])


def names(calls):
    return [each.partition("(")[0] for each in calls]


def test_the_dunning_flow(tmp_path):
    calls, kills = survives(tmp_path, "dunning", ends_with=["Receipt(card='valid', cents=900)"])
    assert names(calls) == ["charge", "mail", "charge", "mail", "charge"]
    assert kills["RunResumed"] == 2


def test_the_saga(tmp_path):
    ends = [
        "Rome: booked ['Rome/flight', 'Rome/hotel']",
        "Nice: error, SoldOut: yacht",
        "Oslo: canceled, The run stopped: the application canceled it",
    ]
    calls, kills = survives(tmp_path, "saga", ends_with=ends)
    assert calls == [
        "book('Rome', 'flight')",
        "book('Rome', 'hotel')",
        "book('Nice', 'flight')",
        "book('Nice', 'yacht')",
        "release('Nice', 'yacht')",
        "release('Nice', 'flight')",
        "book('Oslo', 'flight')",
        "book('Oslo', 'hotel')",
        "release('Oslo', 'hotel')",
        "release('Oslo', 'flight')",
    ]
    assert kills == {"RunSuspended": 2, "RunResumed": 1}


def test_the_fan_out(tmp_path):
    total = f"{sum(100 + page % 7 for page in range(PAGES)):,} words on {PAGES:,} pages"
    calls, _ = survives(tmp_path, "fan_out", str(PAGES), ends_with=[total], every=EVERY)
    assert sorted(calls) == sorted(f"count_words({page},)" for page in range(PAGES))


def test_the_agent(tmp_path):
    answer = "A-1 is refunded. The refund of A-2 was not approved."
    calls, kills = survives(tmp_path, "agent", ends_with=[answer])
    assert names(calls).count("ask_model") == 4
    assert [each for each in calls if not each.startswith("ask_model")] == [
        "look_up('ann',)",
        "refund('A-1',)",
    ]
    assert kills["RunResumed"] == 2
