"""Options that several commands share, singly and in groups."""

import functools
import inspect
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import typer

_SRC = "A directory, PATH#REF, GIT_URL#REF or pypi:NAME==VERSION."

Fork = Annotated[str | None, typer.Option(metavar="SRC", help=f"The fork. {_SRC} Default: the working tree here.")]
Upstream = Annotated[
    str | None, typer.Option(metavar="SRC", help="Upstream. Default: `upstream` in forksync.toml, or that git remote.")
]
BaseSource = Annotated[str | None, typer.Option(metavar="SRC", help="Pin the base: a SRC, or a ref of upstream.")]
Since = Annotated[
    str | None, typer.Option(metavar="REF", help="Judge only what was added since the merge base with REF.")
]
Prove = Annotated[bool, typer.Option("--prove", help="Look for a client program that shows each error. Slower.")]
Verify = Annotated[
    bool, typer.Option("--verify", help="Also compile real programs against both trees. This runs their build files.")
]
ConfigFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Default: the fork's forksync.toml.")]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Parallel jobs. Default: the cores, up to 4.")]
Profiles = Annotated[list[str], typer.Option("--profile", metavar="NAME", help="Use this profile. Repeats.")]
Targets = Annotated[
    list[str], typer.Option("--target", metavar="NAME", help="sycl-cpu, sycl-intel-gpu, sycl-nvidia or cuda. Repeats.")
]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Write here instead of to standard output.")]
Also = Annotated[list[str], typer.Option(metavar="FORMAT=FILE", help="Write this format too. Repeats.")]
TerminalOrJson = Annotated[Literal["terminal", "json"], typer.Option(help="The page's format.")]


class Sources(TypedDict):
    fork: Fork
    upstream: Upstream
    base: BaseSource


class Parsing(TypedDict):
    config: ConfigFile
    profiles: Profiles
    jobs: Jobs


class WithKernels(TypedDict):
    kernels: Annotated[
        bool, typer.Option("--kernels", help="Also build and run the kernels. This runs the fork's code.")
    ]
    targets: Targets


def as_arguments(sources: Sources, parsing: Parsing) -> list[str]:
    """The options that another command needs to see the same trees in the same way."""
    from forksync.trees.repository import without_credentials

    given = [*sources.items(), ("config", parsing["config"]), *(("profile", name) for name in parsing["profiles"])]
    return [word for name, value in given if value for word in (f"--{name}", without_credentials(str(value)))]


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Give Typer one option for each key of the command's `TypedDict` parameters.

    The keys are named as the arguments of the function that the command calls, so a group is passed on with `**`.
    An option without a default is off, empty or None.
    """
    groups: dict[str, dict[str, Any]] = {}
    parameters = []
    for name, parameter in inspect.signature(command).parameters.items():
        if typing.is_typeddict(parameter.annotation):
            groups[name] = typing.get_type_hints(parameter.annotation, include_extras=True)
            parameters += [_option(key, annotation) for key, annotation in groups[name].items()]
        elif parameter.default is parameter.empty:
            parameters.append(_option(name, parameter.annotation))
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def call(**values: Any) -> None:
        grouped = {name: {key: values.pop(key) for key in keys} for name, keys in groups.items()}
        command(**grouped, **values)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def _option(name: str, annotation: Any) -> inspect.Parameter:
    kind, info = typing.get_args(annotation)
    default: object = inspect.Parameter.empty
    if kind is bool:
        default = False
    elif type(None) in typing.get_args(kind):
        default = None
    elif typing.get_origin(kind) is list and isinstance(info, typer.models.OptionInfo):
        default = []
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
