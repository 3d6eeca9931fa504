"""The command line: each command parses its options, calls one function and picks a renderer."""

import os
import sys
import traceback
from typing import Annotated

import typer

from forksync import collector
from forksync.cli.options import expand_groups
from forksync.cli.signals import end_on_signals
from forksync.cli.streams import guard_standard_streams
from forksync.cli.subcommands import accept, cache, check, doctor, explain, fix, kernels, report, sync, verify, witness
from forksync.errors import ForksyncError
from forksync.render.text import printable
from forksync.systems import require_supported_system
from forksync.version import __version__

app = typer.Typer(
    help="Keep a backend fork of a C++ header library aligned with its upstream.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    *(check.check, fix.fix, verify.verify, check.diff, report.report, sync.sync, sync.pick),
    *(accept.init, accept.baseline, accept.waive),
    *(explain.explain, witness.witness, doctor.doctor),
):
    app.command()(expand_groups(_command))
app.add_typer(cache.app, name="cache")
app.add_typer(kernels.app, name="kernels")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"forksync {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Exit status: 0 pass, 1 the gate fails, 2 the job could not be done."""
    require_supported_system()


def main() -> None:
    guard_standard_streams()
    end_on_signals()
    collector.only_on_demand()
    try:
        app(prog_name="forksync")
    except ForksyncError as error:
        print(f"forksync: error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(
            f"forksync: error: {printable(str(error))}. Check that path, and that its disk has room.", file=sys.stderr
        )
        os._exit(2)  # flushing a full standard output at exit would change the status
    except Exception:  # Python's own status would be 1, which says that the gate failed
        print(printable(traceback.format_exc()), end="", file=sys.stderr)
        print("forksync: error: this is a bug in forksync. Please report it with the text above.", file=sys.stderr)
        sys.exit(2)
