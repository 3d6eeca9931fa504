"""`witness`."""

from typing import Annotated

import typer

from forksync.cli.options import ConfigFile, Jobs, Output, TerminalOrJson
from forksync.cli.output import Destination
from forksync.cli.streams import progress


def witness(
    subject: Annotated[str, typer.Argument(metavar="FINDING_OR_FILE", help="A finding's id, or a C++ source file.")],
    old: Annotated[str, typer.Argument(metavar="OLD_SRC", help="The tree that it should compile against.")],
    new: Annotated[str, typer.Argument(metavar="NEW_SRC", help="The tree that should break it.")],
    config: ConfigFile,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the witness's, or the first.")],
    jobs: Jobs,
    output: Output,
    format: TerminalOrJson = "terminal",
) -> None:
    """Compile a finding's witness against two trees. Exit 0 if it shows the break, 1 if not."""
    from forksync.commands.witness import compile_witness
    from forksync.render.explain import replay_page
    from forksync.render.json import document

    with progress() as step:
        replay = compile_witness(subject, old, new, config=config, profile=profile, jobs=jobs, progress=step)
    page = document(shows_break=replay.shows_break, **vars(replay)) if format == "json" else replay_page(replay)
    Destination(format, output).write(page)
    raise typer.Exit(0 if replay.shows_break else 1)
