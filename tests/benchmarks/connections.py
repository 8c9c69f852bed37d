"""How busy 32 connections stay across cells and turns, when a call takes 0.1 to 0.5 seconds."""

import random
import tempfile

from harness import REASONLAB, Server, measure

CONCURRENCY = 32
server = Server(lambda: random.uniform(0.1, 0.5))
flags = "run --generator world --shift rename --shift table --intervention verification"
flags += (
    " --intervention self-critique -n 400 --model "
    f"openai:fake,base_url={server.url},concurrency={CONCURRENCY}"
)
with tempfile.TemporaryDirectory() as folder:
    measure([*REASONLAB, *flags.split()], folder)

starts, ends = zip(*server.spans, strict=True)
busy = (sum(ends) - sum(starts)) / (CONCURRENCY * (max(ends) - min(starts)))
print(f"{len(starts):,} calls. From the first to the last, the connections were {busy:.1%} busy.")
