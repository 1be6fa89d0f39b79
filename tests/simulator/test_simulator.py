import os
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


def test_a_seed_alone_decides_what_happens():
    def story(hash_seed):
        words = [sys.executable, Path(__file__).parents[1] / "soak.py", "--seed", "12"]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(words, env=environment, text=True).splitlines()

    first = story("1")
    assert any("Recovered" in line for line in first)
    assert first == story("2")
