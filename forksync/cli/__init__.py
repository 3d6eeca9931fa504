"""The command line: each command parses its options, calls one function and picks a renderer."""

import os
import sys
import traceback
from typing import Annotated

import typer

from forksync.cli import cache, check, doctor, explain, kernels, ledger, report, sync, witness
from forksync.cli.signals import end_on_signals
from forksync.errors import ForksyncError
from forksync.render.text import printable
from forksync.version import __version__

app = typer.Typer(
    help="Keep a backend fork of a C++ header library aligned with its upstream.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(check.check)
app.command()(check.diff)
app.command()(report.report)
app.command()(sync.sync)
app.command()(ledger.init)
app.command()(ledger.baseline)
app.command()(ledger.waive)
app.command()(explain.explain)
app.command()(witness.witness)
app.add_typer(cache.app, name="cache")
app.add_typer(kernels.app, name="kernels")
app.command()(doctor.doctor)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"forksync {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Exit status: 0 pass, 1 the gate fails, 2 the job could not be done."""


def main() -> None:
    end_on_signals()
    try:
        app(prog_name="forksync")
    except ForksyncError as error:
        print(f"forksync: error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"forksync: error: {error}. Check that path, and that its disk has room.", file=sys.stderr)
        os._exit(2)  # flushing a full standard output at exit would change the status
    except Exception:  # Python's own status would be 1, which says that the gate failed
        traceback.print_exc()
        print("forksync: error: this is a bug in forksync. Please report it with the text above.", file=sys.stderr)
        sys.exit(2)
