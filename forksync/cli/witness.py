"""`witness`."""

from typing import Annotated, Literal

import typer

from forksync.cli.options import ConfigFile, Jobs, Output, emit, progress, show


def witness(
    subject: Annotated[str, typer.Argument(metavar="FINDING_OR_FILE", help="A finding's id, or a C++ source file.")],
    old: Annotated[str, typer.Argument(metavar="OLD_SRC", help="The tree that it should compile against.")],
    new: Annotated[str, typer.Argument(metavar="NEW_SRC", help="The tree that should break it.")],
    config: ConfigFile = None,
    profile: Annotated[
        str | None, typer.Option("--profile", metavar="NAME", help="Default: the witness's, or the first.")
    ] = None,
    format: Annotated[Literal["terminal", "json"], typer.Option(help="The page's format.")] = "terminal",
    output: Output = None,
    jobs: Jobs = None,
) -> None:
    """Compile a finding's witness against two trees. Exit 0 if it shows the break, 1 if not."""
    from forksync.commands.witness import compile_witness
    from forksync.render.explain import replay_page
    from forksync.render.json import SCHEMA, dumps

    with progress() as step:
        replay = compile_witness(subject, old, new, config=config, profile=profile, jobs=jobs, progress=step)
    if format == "json":
        emit(dumps({"schema": SCHEMA, "shows_break": replay.shows_break, **vars(replay)}), output)
    else:
        show(replay_page(replay), output)
    raise typer.Exit(0 if replay.shows_break else 1)
