"""What a merge brings that the fork has nothing like: whole folders, and licences."""

import functools
from collections.abc import Iterable, Mapping

from forksync.merge.outcome import Folder, Incoming, Licence, shown
from forksync.merge.settings import MergeSettings
from forksync.merge.trial.dropped import folders_of, known_folder
from forksync.merge.trial.licences import (
    NOTICES,
    RESTRICTIONS,
    TAG,
    is_covered,
    is_licence_file,
    licences_of,
    name_of_text,
    names_in,
    stored_name_of_text,
)
from forksync.merge.trial.store import Store, as_text, is_regular
from forksync.trees.repository import TreeEntry


class Arrivals:
    """Finds the folders and licences that a merged tree has and the fork lacks."""

    def __init__(self, store: Store, fork: str, settings: MergeSettings) -> None:
        self._store, self._fork, self._accepted = store, fork, settings.accepted_licences
        self._decided = {*settings.accepted_licences, *settings.dropped_licences}
        self._files = store.files(fork)
        self._folders = folders_of(self._files)

    def incoming(self, merged: Mapping[str, TreeEntry]) -> Incoming:
        licences = (Licence(name, tuple(map(shown, paths))) for name, paths in self.new_licences(merged).items())
        return Incoming(tuple(self._new_folders(merged)), tuple(licences))

    def new_licences(self, merged: Mapping[str, TreeEntry]) -> dict[str, list[str]]:
        """For each licence that no file of the fork has, the files that would bring it in."""
        changed = {path: entry for path, entry in merged.items() if entry != self._files.get(path)}
        stated = self._stated(changed)
        for path in filter(is_licence_file, changed.keys() - self._files.keys()):
            text = self._store.text(changed[path]) or ""
            name, stored = name_of_text(text), stored_name_of_text(text)
            if name in stated and name != stored and stored in self._decided:
                stated.setdefault(stored, []).extend(stated.pop(name))
        # Most are settled by the files that change, and then the rest of the fork need not be searched.
        known = self._known(changed)
        if not all(is_covered(expression, known) for expression in stated):
            known = self._all_known
        new = {name: paths for name, paths in stated.items() if not is_covered(name, known)}
        asked_about = {path for paths in new.values() for path in paths}
        for path in filter(is_licence_file, sorted((changed.keys() & self._files.keys()) - asked_about)):
            was, now = (name_of_text(self._store.text(files[path]) or "") for files in (self._files, changed))
            if was != now and not is_covered(now, self._all_known):
                new.setdefault(now, []).append(path)
        return dict(sorted(new.items()))

    def _new_folders(self, merged: Mapping[str, TreeEntry]) -> list[Folder]:
        """Return the outermost folders that are new to the fork, those with most files first."""
        inside: dict[str, list[TreeEntry]] = {}
        for path in merged.keys() - self._files.keys():
            parent = known_folder(path, self._folders)
            name, is_folder, _ = path.removeprefix(parent and f"{parent}/").partition("/")
            if is_folder:
                inside.setdefault(f"{parent}/{name}" if parent else name, []).append(merged[path])
        blobs = (entry.blob for entries in inside.values() for entry in entries if is_regular(entry))
        sizes = self._store.repository.sizes(list(blobs))
        folders = (
            Folder(shown(path), len(entries), sum(sizes.get(entry.blob, 0) for entry in entries))
            for path, entries in inside.items()
        )
        return sorted(folders, key=lambda folder: (-folder.files, folder.path))

    @functools.cached_property
    def _all_known(self) -> set[str]:
        longest = (max(phrase.split(), key=len) for phrase in (TAG, *NOTICES, *RESTRICTIONS))
        phrases = [argument for word in longest for argument in ("-e", word)]
        found = self._store.repository.attempt("grep", "-l", "-z", "-I", "-i", "-F", *phrases, self._fork).stdout
        paths = [row.partition(":")[2] for row in as_text(found).split("\0")]
        return self._known([*paths, *filter(is_licence_file, self._files)])

    def _known(self, paths: Iterable[str]) -> set[str]:
        stated = self._stated({path: self._files[path] for path in paths if path in self._files})
        # To have a file under "A OR B" is not to have accepted either alone.
        alone = (name for text in stated if " or " not in text.lower() for name in names_in(text))
        return {*self._accepted, *stated, *alone}

    def _stated(self, files: Mapping[str, TreeEntry]) -> dict[str, list[str]]:
        self._store.load(files.values())
        stated: dict[str, list[str]] = {}
        for path, entry in sorted(files.items()):
            for expression in licences_of(path, self._store.text(entry) or ""):
                stated.setdefault(expression, []).append(path)
        return stated
