"""Each file in scenarios/ is a scenario, and below `----` the transcript that it must give.

support/scenarios.py has the grammar. Run with STEPFOLD_REWRITE=1 to write the transcripts into the
files, and read the difference.
"""

import os
from pathlib import Path

import pytest

from support import complete
from support.transcripts import transcript

SCENARIOS = sorted(Path(__file__).with_name("scenarios").glob("*.txt"))


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_scenario(path, tmp_path):
    scenario, _, expected = path.read_text().partition("----\n")
    told = complete(transcript(scenario, tmp_path))
    if os.environ.get("STEPFOLD_REWRITE"):
        path.write_text(f"{scenario}----\n{told}")
    else:
        assert told == expected
