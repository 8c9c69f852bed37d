"""What importing a library would add to a short run, for plumbing that we keep our own of.

python tests/benchmarks/startup.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRACES = Path(__file__).parents[2] / "examples" / "traces.jsonl"


def best(code):
    times = []
    for _ in range(7):
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)
            times.append(time.perf_counter() - began)
    return min(times)


if __name__ == "__main__":
    audit = f"import reasonlab; reasonlab.audit({str(TRACES)!r}, progress=False)"
    plain, loaded = best(audit), best(f"import scipy.special; {audit}")
    print(
        f"A short audit: {plain:.2f} s. With scipy.special: {loaded:.2f} s, {loaded / plain:.2f}x."
    )
