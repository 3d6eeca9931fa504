"""The index of what each client uses. It grows a client at a time, and is kept for each version of the library."""

from collections.abc import Collection, Sequence

from forksync import cache
from forksync.clients.programs.libclang import ProgramReading
from forksync.clients.programs.suite import ClientSuite
from forksync.parse.clang.program_job import Usage
from forksync.threads import in_parallel


class ClientIndex:
    def __init__(self, suite: ClientSuite) -> None:
        self._suite, self._key = suite, cache.digest("client index", suite.sources.library.digest)
        self.usage: dict[str, Usage] = {}
        """What each indexed client uses. A client that cannot be compiled uses nothing."""

    def read(self, clients: Sequence[str]) -> None:
        suite = self._suite

        def read(path: str) -> ProgramReading:
            client = suite.catalogue.client(path)
            if suite.catalogue.is_left_out(client):
                return ProgramReading()
            return suite.reader.read(suite.request(client, suite.sources.library, follow=True), f"Indexing {path}")

        readings = dict(zip(clients, in_parallel(read, clients, suite.session.jobs), strict=True))
        self.usage |= {path: reading.usage for path, reading in readings.items()}
        cache.store(self._key, self._listed().union(clients))

    def recall(self, clients: Collection[str]) -> None:
        """Load from the cache those of `clients` that earlier runs have indexed."""
        suite = self._suite
        for path in sorted(self._listed().intersection(clients) - self.usage.keys()):
            request = suite.request(suite.catalogue.client(path), suite.sources.library, follow=True)
            if reading := suite.reader.known(request):
                self.usage[path] = reading.usage

    def _listed(self) -> frozenset[str]:
        return cache.load(self._key, frozenset[str]) or frozenset()
