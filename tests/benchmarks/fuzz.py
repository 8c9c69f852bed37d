"""Fuzzes our readers and parsers, under a cap on time and memory.

Usage: fuzz.py [INPUTS [SEED]], the inputs for each. What fails is printed, and belongs in
tests/test_fuzzing.py. REASONLAB_FUZZ=N raises the examples of tests/cli/test_damage.py.
"""

import os
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).absolute().parents[1]))

from support.fuzzing import TARGETS, attempt
from support.mutation import mutated

SECONDS, BYTES = 2, 3 * 2**30
count, seed = (*map(int, sys.argv[1:]), *(2000, 0)[len(sys.argv) - 1 :])


class TooSlow(BaseException):
    pass


def too_slow(*_):
    raise TooSlow


resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
signal.signal(signal.SIGVTALRM, too_slow)
os.chdir(tempfile.mkdtemp())
places = set()
for name, (_, seeds) in TARGETS.items():
    for text in seeds:
        attempt(name, text)
    rng = Random(seed)
    for _ in range(count):
        text = mutated(rng.choice(seeds), rng)
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
        try:
            attempt(name, text)
        except (Exception, TooSlow) as error:
            frames = [
                f
                for f in traceback.extract_tb(error.__traceback__)
                if "site-pack" not in f.filename
            ]
            last = frames[-1 - isinstance(error, TooSlow)]
            if (place := f"{last.filename}:{last.lineno}") not in places:
                places.add(place)
                print(
                    f"{name}: {error!r:.200} at {place}, on {len(text)} characters: {text!r:.300}"
                )
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    print(f"{name}: {count:,} inputs", flush=True)
sys.exit(bool(places))
