"""Fuzzes each parser in turn under ASan and UBSan ($FUZZ_TARGETS picks some)

What a target learns is kept in build/fuzz/corpus/ for the next long run. An input that finds a fault is left in the
trial's folder; once the fault is mended, it belongs among the target's seeds.
"""

import os
import re
import subprocess

from harness.builds import built
from harness.postern import ROOT

FOLDER = ROOT / "integration/fuzz"
TARGETS = sorted(source.stem for source in FOLDER.glob("targets/*.c"))

MINUTES = 5 * len(TARGETS)
QUICK_SECONDS = 15
# Mutations that copy what the program compared depend on its addresses, and so differ from run to run.
REPEATABLE = ["-runs=8000", "-use_cmp=0", "-use_memmem=0", "-reload=0"]


def fuzz(trial, name, seconds):
    programs = built("fuzz", "fuzzers").parent
    corpus = (trial.folder if trial.quick else programs) / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    length = REPEATABLE if trial.quick else [f"-max_total_time={max(1, round(seconds))}"]
    result = subprocess.run(
        [programs / f"fuzz_{name}", corpus, FOLDER / "seeds" / name, *length, f"-seed={trial.seed}", "-max_len=4096",
         "-timeout=20", "-malloc_limit_mb=64", f"-artifact_prefix={trial.folder}/{name}-"],
        stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stderr[-6000:]
    inputs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", result.stderr).groups()
    trial.say(f"{name}: {int(inputs):,} inputs reached {edges} edges")


def run(trial):
    names = os.environ.get("FUZZ_TARGETS", "").split() or TARGETS
    for name in names:
        fuzz(trial, name, trial.seconds / len(names))
