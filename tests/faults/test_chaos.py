"""The short form. `FAULTS=full uv run pytest tests/faults/test_chaos.py -s -k promises` is the long one."""

import os
from collections import Counter

import pytest
from support.chaos import Chaos, repeats, violations

SEED = int(os.environ.get("FAULTS_SEED", "1"))
FULL = os.environ.get("FAULTS") == "full"

pytestmark = pytest.mark.skipif(os.name == "nt", reason="it pauses processes with signals")


async def test_the_promises_hold_through_faults(blob_settings, tmp_path):
    turns, approvals, pace, harm_every = (5000, 200, 1, 6) if FULL else (400, 20, 0.4, 2)
    evidence = await Chaos(SEED, tmp_path, blob_settings, pace=pace, harm_every=harm_every).run(turns, approvals)
    outcomes = Counter(str(request["outcome"]) for request in evidence.records["request/"])
    again = Counter(run["ran"] for run, _ in repeats(evidence))
    print(f"\nfaults {dict(evidence.faults)}\noutcomes {dict(outcomes)}\nrun again {dict(again)}")  # noqa: T201
    assert violations(evidence) == []
    assert (len(evidence.turns), len(evidence.plans)) == (turns, approvals)
    assert evidence.faults["kills"]
    assert evidence.faults["writes that landed unanswered"]


@pytest.mark.parametrize(
    ("without", "turns", "approvals", "finding"),
    [("lease", 120, 0, "ran again though its process lived"), ("ballot-condition", 0, 16, "is not in its ballot")],
)
async def test_the_checker_notices_a_missing_guard(blob_settings, tmp_path, without, turns, approvals, finding):
    evidence = await Chaos(SEED, tmp_path, blob_settings, pace=0.4, harm_every=0, without=without).run(turns, approvals)
    assert any(finding in violation for violation in violations(evidence))
