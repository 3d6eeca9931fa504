"""What one run of a command shares among all its parts."""

from collections.abc import Sequence

from forksync import cache
from forksync.compare import Comparer
from forksync.compare.tools import Tools
from forksync.config import Config
from forksync.parse.compiler import Compilers
from forksync.parse.reading import Reader, Texts
from forksync.progress import Progress, silent
from forksync.threads import Cores, default_jobs


class Context:
    """Owns one command's cores, compilers and cached headers. Leaving its `with` block prunes the cache."""

    def __init__(self, jobs: int | None = None, progress: Progress = silent) -> None:
        self.jobs, self.progress = jobs or default_jobs(), progress
        self.cores = Cores(self.jobs)
        self._compilers: list[tuple[Config, Compilers]] = []
        self._texts: Texts = {}

    def __enter__(self) -> "Context":
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        if failure is None:
            cache.prune()

    def tools(self, config: Config) -> Tools:
        compilers = next((compilers for known, compilers in self._compilers if known == config), None)
        if compilers is None:
            compilers = Compilers(config, self.progress)
            self._compilers.append((config, compilers))
        return Tools(compilers, Reader(config.headers, self._texts), self.cores)

    def comparer(self, config: Config, profiles: Sequence[str] = ()) -> Comparer:
        return Comparer(config, profiles, self.tools(config))
