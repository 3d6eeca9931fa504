"""The addresses that `init` writes: as a committed file may hold them, and as a CI job can reach them."""

import importlib.metadata
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlparse

from forksync.errors import ForksyncError
from forksync.trees.repository import Repository
from forksync.trees.sources import is_remote

_SSH_URL = re.compile(r"ssh://(?:[^/@]*@)?(?P<host>[^/:]+)(?::\d+)?/(?P<path>.+)")
_SCP_STYLE = re.compile(r"\w[\w.-]*@(?P<host>[\w.-]+):/?(?P<path>.+)")
_HTTP_LOGIN = re.compile(r"^(https?://)[^/]*@")
_SSH_PASSWORD = re.compile(r"^(ssh://[^/:@]*):[^/]*@")


@dataclass(frozen=True)
class CiAddress:
    url: str | None
    """None if a CI job cannot reach it."""
    to_do: tuple[str, ...] = ()


def for_config(src: str, root: Path) -> str:
    """`src` as a config at `root` must spell it: with no secret, and with no path that only this machine has."""
    if is_remote(src):
        return _SSH_PASSWORD.sub(r"\1@", _HTTP_LOGIN.sub(r"\1", src))
    place, mark, ref = (src, "", "") if Path(src).exists() or "#" not in src else src.rpartition("#")
    path = Path(place).expanduser()
    if not path.exists():  # a ref of upstream
        return src
    relative = os.path.relpath(path.resolve(), root)
    return f"{'' if relative.startswith('.') else './'}{relative}{mark}{ref}"


def for_ci(src: str, what: str) -> CiAddress:
    """A job has no SSH key and no login, least of all one that checks an outsider's pull request."""
    if not is_remote(src):
        return CiAddress(None)
    if ssh := _SSH_URL.fullmatch(src) or _SCP_STYLE.fullmatch(src):
        url = f"https://{ssh['host']}/{ssh['path']}"
        return CiAddress(url, (f"CI has no SSH key, so it takes {what} from {url}. Check that this needs no login.",))
    if (url := _HTTP_LOGIN.sub(r"\1", src)) != src:
        return CiAddress(url, (f"CI takes {what} from {url}, without your login. Check that it needs none.",))
    if src.startswith("file:"):
        return CiAddress(src, (f"CI takes {what} from {src}. Check that its runners have that folder.",))
    return CiAddress(src)


def host_of(url: str) -> str | None:
    scp = _SCP_STYLE.fullmatch(url)
    return scp["host"] if scp else urlparse(url).hostname


def install_source(install_from: str | None) -> CiAddress:
    """What CI gives to pip to install forksync: by default, the repository and commit that this copy came from."""
    origin = CiAddress(install_from.removeprefix("git+")) if install_from else _origin_of_this_copy()
    if origin.url is None:
        return origin
    address = for_ci(origin.url, "forksync")
    if address.url is None or not re.fullmatch(r"(https?|git|file)://\S+", address.url):
        raise ForksyncError(f"{origin.url!r} is not a git URL. Write --install-from https://HOST/forksync.git@COMMIT.")
    return CiAddress(f"git+{address.url}", origin.to_do + address.to_do)


def _origin_of_this_copy() -> CiAddress:
    try:
        record = json.loads(importlib.metadata.distribution("forksync").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        return CiAddress(None)
    url, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    to_do: tuple[str, ...] = ()
    if url.startswith("file:") and ((folder := Path(unquote(urlparse(url).path))) / ".git").exists():
        clone = Repository(folder)
        url, commit = clone.attempt("config", "--get", "remote.origin.url").text, commit or clone.find("HEAD")
        if commit and not clone.attempt("for-each-ref", "--contains", commit, "refs/remotes/origin").text:
            to_do = (f"CI installs forksync's commit {commit[:9]}. Push it from {folder}.",)
    is_published = commit and is_remote(url) and not url.startswith("file:")
    return CiAddress(f"{url}@{commit}", to_do) if is_published else CiAddress(None)
