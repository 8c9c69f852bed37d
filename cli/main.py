"""The `reasonlab` command: parse, dispatch, and turn failures into exit statuses."""

import errno
import gc
import io
import logging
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
    from reasonlab.core.api.faults import PluginFailure
    from reasonlab.plugins.toolkit.progress import say, showing_progress
    from reasonlab.registry.discovery import installed
    from reasonlab.registry.requirements import explain_missing_dependency

    try:
        with showing_progress() as progress:
            if vars(arguments).get("traceback"):
                logging.getLogger("reasonlab").setLevel(logging.DEBUG)
            for file in vars(arguments).get("plugin") or ():
                installed().load_file(Path(file).expanduser())
            status: int = vars(commands)[arguments.command.replace("-", "_")](arguments, progress)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Redirect stdout so the last flush succeeds.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ReasonlabError, OSError, ModuleNotFoundError) as error:
        if message := explain_missing_dependency(error):
            say(f"Error: {message}", "red")
            return 2
        if isinstance(error, ModuleNotFoundError):
            raise
        if isinstance(error, PluginFailure):
            show_traceback = vars(arguments).get("traceback")
            say(
                error.traceback
                if show_traceback
                else "Add --traceback to see where the plugin failed."
            )
        say(f"Error: {_describe_os_error(error) if isinstance(error, OSError) else error}", "red")
        return 2 if isinstance(error, InputError) else 1


def _describe_os_error(error: OSError) -> str:
    if not error.strerror:
        return str(error)
    path = error.filename2 or error.filename
    remedies = {
        errno.ENOSPC: "Free some disk space, and repeat the command.",
        errno.EDQUOT: "Free some of your quota, and repeat the command.",
        **dict.fromkeys(
            (errno.EACCES, errno.EPERM, errno.EROFS),
            "Change its permissions, or work on a copy in a folder that you can write to.",
        ),
        **dict.fromkeys(
            (errno.EISDIR, errno.ENOTDIR, errno.EEXIST), "Move it away, and repeat the command."
        ),
    }
    message = f"Cannot use {path}: {error.strerror}." if path else f"{error.strerror}."
    return f"{message} {remedies.get(error.errno or 0, '')}".strip()
