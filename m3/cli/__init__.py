"""The ``m3`` command. Each subcommand is the click command of the same name in its own file.

Those files import NumPy and the rest inside their functions, so that ``--help`` answers at once.
"""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from m3 import __version__
from m3.cli._frame import one_line, tell

_COMMANDS = ["classify", "cluster", "embed", "predict", "text", "words"]

_BAD_INPUT, _INTERRUPTED = 1, 130
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


@click.group(
    commands=[getattr(import_module(f"m3.cli.{name}"), name) for name in _COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nExamples:\n  m3 classify --dataset digits\n  m3 cluster animals.csv -k 7 --report zoo.html",
)
@click.version_option(__version__, prog_name="m3")
def commands() -> None:
    """Classify, cluster and map the rows of a table, or a collection of texts."""


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit status. Bad input becomes one line on standard error."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {one_line(message)}")
            return commands.main(arguments, prog_name="m3", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        tell("Interrupted.")
        return _INTERRUPTED
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if os.environ.get("M3_TRACEBACK"):
            raise
        return _fail(_cause(error), _BAD_INPUT)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {error.filename}"
    return f"Out of memory. {error}" if isinstance(error, MemoryError) else str(error)


def _fail(message: str, status: int) -> int:
    tell(f"Error: {one_line(message)}")
    return status


def main() -> NoReturn:
    """The entry point of ``m3`` and ``python -m m3``."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console that lacks a script still gets results
    # The libraries make half a million objects that live to the end. Searching those for cycles, as they
    # load and again at the exit, would take longer than most small tables do.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = run()
    gc.freeze()
    sys.exit(status)
