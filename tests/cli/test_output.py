"""Standard output arrives whole, however it is read."""

import fcntl
import json
import os
import signal
import sys
import termios

import pytest

from support import chain, setter, wait_until

TEXT = "x" * 300_000


def is_full(pipe):
    waiting = int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
    return waiting >= 16_384  # the smallest size that a pipe has on any system


@pytest.mark.parametrize("is_blocking", [True, False])
def test_a_slow_reader_gets_all_of_an_unbuffered_commands_json(stepfold, is_blocking):
    stepfold.env["PYTHONUNBUFFERED"] = "1"
    reading, writing = os.pipe()
    os.set_blocking(writing, is_blocking)
    file = stepfold.file(chain(setter("Text", {"text": TEXT})))
    process = stepfold.start("run", file, "--json", stdout=writing)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        wait_until(lambda: is_full(pipe))
        process.send_signal(signal.SIGSTOP)  # which cuts the write short
        os.waitpid(process.pid, os.WUNTRACED)
        process.send_signal(signal.SIGCONT)
        tasks = json.load(pipe)["data"]["resultData"]["runData"]
    assert tasks["Text"][0]["data"]["main"][0][0]["json"]["text"] == TEXT
    assert process.wait() == 0
