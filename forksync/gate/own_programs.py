"""The names that the fork's own tests and examples use when they are built as upstream's are."""

from forksync.clients.programs.sources import ClientSources
from forksync.clients.settings import load_settings
from forksync.cxx.directives import Header
from forksync.cxx.projection.lines import Projector, dead_branches
from forksync.cxx.tokens import blank_comments_and_literals, words
from forksync.cxx.view import View
from forksync.cxx.wrappers import Wrappers
from forksync.gate.inputs import Inputs


def names_in_own_programs(inputs: Inputs) -> dict[str, str]:
    """Map each name to a file that uses it. A name that base's version of that file has too is no library's."""
    config, programs = inputs.config, load_settings(inputs.config).upstream
    include_dirs = config.headers.include_dirs or config.headers.roots
    fork = ClientSources(inputs.fork, inputs.fork_tree, include_dirs, programs)
    base = ClientSources(inputs.base.source, inputs.base_tree, include_dirs, programs).files
    edited = {path for path, blob in fork.files.blobs.items() if base.blobs.get(path) != blob}
    paths = sorted(edited.intersection(path for client in fork.paths for path in fork.distances(client)))
    before, names = base.read(base.blobs.keys() & paths), dict[str, str]()
    for path, text in fork.files.read(paths).items():
        header = Header(text)
        backends = frozenset(filter(config.is_backend_macro, header.tested_macros))
        dead = dead_branches(header, Projector(backends, frozenset(), Wrappers({})))
        view = View(header, frozenset(range(-1, len(header.directives))) - dead)
        code = " ".join((view.text, *(directive.rest for directive in view.directives)))
        for name in sorted({*words(blank_comments_and_literals(code))} - {*words(before.get(path, ""))}):
            names.setdefault(name, path)
    return names
