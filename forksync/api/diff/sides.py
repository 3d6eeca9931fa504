"""The diff of two sides: declarations, macros and includes, reduced to one change for each cause."""

from collections.abc import Collection

from forksync.api.diff.folding.consequences import global_names_by_header, without_consequences
from forksync.api.diff.folding.exposure import with_exposure
from forksync.api.diff.folding.renames import without_internal_renames
from forksync.api.diff.folding.unparsed import without_the_unparsed
from forksync.api.diff.linkage import with_link_faults
from forksync.api.diff.places import placed_in_fork
from forksync.api.diff.preprocessor import includes
from forksync.api.diff.preprocessor.macros import compare_macros
from forksync.api.diff.preprocessor.packing import repacked_classes
from forksync.api.diff.scopes import Differ
from forksync.api.diff.settings import Settings
from forksync.api.diff.vendor import with_expected_gaps
from forksync.api.model.change import Change
from forksync.api.model.symbols import SymbolTable


def diff_sides(old: SymbolTable, new: SymbolTable, paths: Collection[str], settings: Settings) -> list[Change]:
    """Lists the changes between two symbol tables. `paths` are the headers whose views differ."""
    differ = Differ(old, new, settings)
    changes = list(without_the_unparsed(differ.changes(paths), old, new))
    changes = list(without_internal_renames(changes))
    changes += list(repacked_classes(old, new, changes))
    changes += includes.unreachable(differ.moves, new)
    changes += includes.unreachable_macros(old.tree, new.tree)
    changes += includes.compare_headers(old, new, paths, settings)
    changes += compare_macros(old.tree, new.tree, old.namespaces, settings)
    changes = list(without_consequences(changes, old, new, settings.across_backends))
    changes = list(
        with_exposure(changes if settings.across_backends else list(with_link_faults(changes, old)), old, new)
    )
    changes = list(with_expected_gaps(changes, old)) if settings.across_backends else changes
    changes = list(global_names_by_header(changes, new))
    return list(placed_in_fork(changes, old.tree.headers, new.tree.headers))
