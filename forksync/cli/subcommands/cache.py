"""`cache`."""

from typing import Annotated

import typer

from forksync.cli.output import say

app = typer.Typer(help="Show or clear the cache.", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        info()


@app.command()
def info() -> None:
    """Show where the cache is and what it holds."""
    from forksync import cache

    sizes = cache.usage()
    rows = [f"  {name:<12}{_megabytes(size):>12}" for name, size in {**sizes, "total": sum(sizes.values())}.items()]
    limit = f"Results and builds are kept under {_megabytes(cache.limit_bytes())} (FORKSYNC_CACHE_LIMIT_MB)."
    say("\n".join([f"{cache.cache_dir()} (FORKSYNC_CACHE_DIR)", *rows, limit]))


@app.command()
def clear(
    everything: Annotated[bool, typer.Option("--all", help="Downloads too: wheels, SDKs, clones, toolchains.")] = False,
) -> None:
    """Remove stored results and kernel builds."""
    from forksync import cache

    before = sum(cache.usage().values())
    cache.clear(downloads=everything)
    say(f"Freed {_megabytes(before - sum(cache.usage().values()))} in {cache.cache_dir()}.")


def _megabytes(size: int) -> str:
    return f"{size / (1 << 20):,.1f} MB"
