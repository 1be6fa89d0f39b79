import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from simulator.flaws import FLAWS
from simulator.seeds import SeedFailed, simulate, traits_of

SEEDS = range(int(os.environ.get("SIMULATED_SEEDS", 20)))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_promise_holds(seed):
    simulate(seed)


@pytest.mark.parametrize("name", FLAWS)
def test_the_simulator_notices_a_missing_safeguard(name):
    flaw = FLAWS[name]
    with_bodies = "bodies" in flaw.needs
    with pytest.raises(SeedFailed, match=r"seed \d+ fails: AssertionError"):
        for seed in range(300):
            if flaw.needs <= traits_of(seed, with_bodies):
                simulate(seed, flaw=flaw, with_bodies=with_bodies)


@pytest.mark.parametrize(("seed", "sign"), [("12", "Recovered"), ("33", "AttemptFailed")])
def test_a_seed_alone_decides_what_happens(tmp_path, seed, sign):
    """Only digests may differ, since those of errors cover the paths in their tracebacks."""

    def story(hash_seed, tests):
        words = [sys.executable, tests / "soak.py", "--seed", seed]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        told = subprocess.check_output(words, env=environment, text=True)
        return re.sub(r"(error|reply)='[\w-]{22}'", "", told).splitlines()

    here = Path(__file__).parents[1]
    for folder in ("simulator", "simulator_probes-1.dist-info", "support"):
        shutil.copytree(here / folder, tmp_path / folder)
    shutil.copy(here / "soak.py", tmp_path)
    first = story("1", here)
    assert any(sign in line for line in first)
    assert first == story("2", tmp_path)
