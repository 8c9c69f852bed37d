"""The `reasonlab` command: parse, dispatch, and turn failures into exit statuses."""

import gc
import io
import os
import sys
from pathlib import Path

from reasonlab import __version__
from reasonlab.cli.arguments import parse

INTERRUPTED = 130


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    arguments = parse(argv, __version__)
    arguments.argv = argv
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    # Records hold few cycles, and at the default threshold the collector takes a tenth of a run.
    gc.set_threshold(50_000)
    from reasonlab.cli import commands
    from reasonlab.core import InputError, ReasonlabError
    from reasonlab.plugins.toolkit.progress import say, showing_progress
    from reasonlab.registry.discovery import installed

    try:
        with showing_progress() as progress:
            for file in vars(arguments).get("plugin") or ():
                installed().load_file(Path(file).expanduser())
            status: int = vars(commands)[arguments.command.replace("-", "_")](arguments, progress)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ReasonlabError, OSError) as error:
        say(f"Error: {error}", "red")
        return 2 if isinstance(error, InputError) else 1
