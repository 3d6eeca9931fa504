"""What to call a source on a page that others read: never by a local path."""

import re
from pathlib import Path

from forksync.trees.repository import without_credentials
from forksync.trees.source import Source
from forksync.trees.sources import is_remote


def project_name(source: Source, remote: str = "origin") -> str:
    """`OWNER/REPO` where the source or its git remote has an address; else the package's or the folder's name."""
    if source.label.startswith("pypi:"):
        return source.label.removeprefix("pypi:").replace("==", " ")
    repository, place = source.repository, source.label.partition("#")[0]
    if not is_remote(place) and repository:
        url = repository.attempt("config", "--get", f"remote.{remote}.url").text
        # A local origin is one more copy of the same project; any other remote is another project.
        place = url if is_remote(url) or (url and remote != "origin") else str(repository.path)
    elif source.directory:
        place = str(source.directory.resolve())
    place = without_credentials(place).rstrip("/").removesuffix(".git").rstrip("/")
    if not is_remote(place) or place.startswith("file:"):
        return Path(place).name
    return "/".join(re.split("[/:]", re.sub(r"^\w+://[^/]*/|^[^/:]*:", "", place))[-2:])
