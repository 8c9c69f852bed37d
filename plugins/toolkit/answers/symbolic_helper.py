"""The program behind `symbolic`. It reads [gold, answer, seconds] lines, and answers each."""

import dataclasses
import faulthandler
import json
import logging
import sys
from contextlib import suppress
from typing import Any

_MAX_MEMORY_BYTES = 2 * 2**30


def main() -> None:
    try:
        from math_verify import LatexExtractionConfig, parse, verify
    except ImportError as error:
        print(error)
        return
    logging.disable()
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))

    # math-verify takes the last letter of "2t" for a unit, so the caller removes units instead.
    normalisation = dataclasses.replace(LatexExtractionConfig().normalization_config, units=False)

    def read(latex: str) -> Any:
        # Parse only as LaTeX, because math-verify passes plain expressions to Python's `eval`.
        config = [LatexExtractionConfig(boxed_match_priority=0, normalization_config=normalisation)]
        return parse(
            f"\\boxed{{{latex}}}", config, "no_fallback", "first_match", parsing_timeout=None
        )

    verify(read("x + \\frac{1}{2}"), read("\\sqrt{x}"), timeout_seconds=None)
    print("ready", flush=True)
    for line in sys.stdin:
        gold, answer, seconds = json.loads(line)
        # This watchdog is a thread in C, so it fires even inside a long integer operation.
        faulthandler.dump_traceback_later(seconds, exit=True)
        parsed_gold, parsed_answer = read(gold), read(answer)
        same = (
            bool(
                verify(
                    parsed_gold, parsed_answer, allow_set_relation_comp=True, timeout_seconds=None
                )
            )
            if parsed_gold and parsed_answer
            else None
        )
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(same), flush=True)


if __name__ == "__main__":
    main()
