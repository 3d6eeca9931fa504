"""The fork with its wrappers mapped back, after the compiler has shown that each does what its builtin does."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from forksync.clients.programs.builds import ClientBuilder
from forksync.compare.configurations.projected import ProjectedTrees
from forksync.cxx.calls import arguments, arity_of
from forksync.cxx.directives import Header
from forksync.cxx.includes import Resolver
from forksync.cxx.outline import Outline
from forksync.cxx.projection.lines import Projector, dead_branches
from forksync.cxx.tokens import Tokens, mentions
from forksync.cxx.wrappers import Wrappers
from forksync.run.compile.listings import device_symbols
from forksync.run.compile.workspace import Workspace
from forksync.trees import Tree

_SOURCE = "forksync-wrappers.cu"
_NUMBER_TYPES = ("bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double")
_STORE = """
template <class F>
__device__ auto forksync_store(long long* out, F f, int) -> decltype(void(*out = f())) { *out = f(); }
template <class F> __device__ void forksync_store(long long*, F f, long) { f(); }
"""


@dataclass(frozen=True)
class WrapperTrial:
    faithful: frozenset[str] = frozenset()
    """The wrappers, by name, whose calls compile to their builtin's code."""
    unfaithful: frozenset[str] = frozenset()
    failure: str = ""
    """Why the wrappers could not be compiled, in which case both sets are empty."""


@dataclass(frozen=True)
class _WrapperCall:
    name: str
    header: str
    wrapped: str
    bare: str


def try_wrappers(builder: ClientBuilder, trees: ProjectedTrees) -> WrapperTrial:
    """Compiles a kernel for each wrapper that upstream's users get, and the same with its builtin."""
    session, fork = builder.suite.session, trees.new.tree
    calls = list(_calls(trees.projector, fork.only(fork.blobs.keys() & trees.shared))) if builder.toolchain else []
    if not calls:
        return WrapperTrial()
    first = [path for path in session.config.headers.first[:1] if path in fork.blobs]
    names = map(Resolver((), session.include_dirs).name_of, dict.fromkeys([*first, *(call.header for call in calls)]))
    source = "".join(f"#include <{name}>\n" for name in names) + _STORE
    for number, call in enumerate(calls):
        for kernel, expression in ((f"wrapped{number}", call.wrapped), (f"bare{number}", call.bare)):
            body = f"forksync_store(out, [=] {{ return {expression}; }}, 0);"
            source += f'extern "C" __global__ void {kernel}(long long* out, unsigned const* in) {{ {body} }}\n'
    workspace = Workspace(session.new_folder(), fork, Tree.of("", {_SOURCE: source.encode()}))
    compiled = builder.device_code(workspace, _SOURCE, f"Compiling the wrappers of {fork.label}")
    if compiled.failure:
        return WrapperTrial(failure=compiled.failure)
    code = {name: text.partition("\n")[2] for name, text in device_symbols(compiled.ptx).items()}
    wrong = {call.name for at, call in enumerate(calls) if code[f"wrapped{at}"] != code[f"bare{at}"]}
    return WrapperTrial(frozenset(call.name for call in calls) - wrong, frozenset(wrong))


def _calls(projector: Projector, fork: Tree) -> Iterator[_WrapperCall]:
    wrappers = projector.wrappers
    for path, text in fork.read(fork.blobs).items():
        if not any(mentions(text, name) for name in wrappers.by_name):
            continue
        plain = wrappers.map_back(text)  # what is left is no call, and may be a definition
        if not any(re.search(rf"\b{re.escape(name)}\s*\(", plain) for name in wrappers.by_name):
            continue
        header = Header(text)
        for node in Outline(header, dead_branches(header, projector)).functions:
            if node.is_top_level and node.name in wrappers.by_name:
                builtin = wrappers.by_name[node.name]
                listed = arguments(header.code, header.code.index("(", header.code.index(node.name, node.start)))
                parameters = listed[0] if listed else []
                arity = arity_of(parameters)
                for count in range(arity.least, (arity.most or arity.least) + 1):
                    values = ", ".join(_argument(number, parameters[number]) for number in range(count))
                    bare = f"{builtin}({values})" if node.name in wrappers.table else builtin
                    yield _WrapperCall(node.name, path, f"::{node.symbol}({values})", bare)


def _argument(number: int, parameter: Tokens) -> str:
    """Write an argument, cast to the parameter's type if that is built in, so that no other overload fits as well."""
    built_in = [token for token in itertools.takewhile("=".__ne__, parameter) if token in _NUMBER_TYPES]
    return f"static_cast<{' '.join(built_in)}>(in[{number}])" if built_in else f"in[{number}]"


def only(wrappers: Wrappers, names: frozenset[str]) -> Wrappers:
    kept = {wrappers.by_name[name] for name in names}
    return Wrappers({wrapper: builtin for wrapper, builtin in wrappers.table.items() if builtin in kept})


def mapped_back(fork: Tree, base: Tree, wrappers: Wrappers, unmapped: Mapping[str, Collection[str]]) -> Tree:
    """Turn wrappers back into builtins in base's headers. `unmapped` has those that mean something else in a header."""
    edited = fork.read(path for path in fork.blobs if base.blobs.get(path, fork.blobs[path]) != fork.blobs[path])
    plain = {path: wrappers.without(unmapped.get(path, ())).map_back(text) for path, text in edited.items()}
    mapped = {path: text.encode() for path, text in plain.items() if text != edited[path]}
    return fork.plus(Tree.of(fork.label, mapped)) if mapped else fork
