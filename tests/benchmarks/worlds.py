"""Problems a second at depth 4, on one core, against the target of 5,000."""

import time

from reasonlab.core import draw
from reasonlab.plugins.worlds.generator import Worlds
from reasonlab.plugins.worlds.world import FAMILIES

COUNT, TARGET = 20_000, 5000

for family in FAMILIES:
    began = time.process_time()
    characters = sum(len(problem.question) for problem in draw(Worlds(family, 4), n=COUNT))
    rate = COUNT / (time.process_time() - began)
    print(
        f"{family}: {rate:,.0f} a second, {rate / TARGET:.1f}x the target, {characters // COUNT} "
        "characters each"
    )
