"""Pairs the kernels of one program before and after a change, for one device, and judges each pair."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from forksync.config.model import MachineCodeSettings
from forksync.policy.machine_code import CodeStatus, KernelRow, has_regressed
from forksync.run.xe.binary import XeKernel
from forksync.run.xe.names import KernelName, short_names


class Pairing:
    """Kernels are paired by symbol, then by equal code, and then within a family by their template arguments."""

    def __init__(self, before: Sequence[XeKernel], after: Sequence[XeKernel], names: Mapping[str, KernelName]) -> None:
        self._before, self._after, self._names = before, after, names
        self._gone, self._new, self._earlier = list(before), list(after), dict[XeKernel, XeKernel]()
        self._pair_by(lambda kernel: kernel.symbol)
        self._pair_by(lambda kernel: (self._family(kernel), kernel.digest))
        self._pair_by(lambda kernel: kernel.digest)
        self._pair_by_likeness()

    def rows(self, device: str, settings: MachineCodeSettings) -> Iterator[KernelRow]:
        old_names, new_names = (
            short_names({kernel.symbol: self._names[kernel.symbol] for kernel in side})
            for side in (self._before, self._after)
        )
        for new in self._after:
            old = self._earlier.get(new)
            spilled = old.code.spill_bytes if old else self._worst_spill_like(new)
            if has_regressed(spilled, new.code.spill_bytes, settings):
                status = CodeStatus.REGRESSED
            elif old is None:
                status = CodeStatus.ADDED
            else:
                status = CodeStatus.IDENTICAL if old.digest == new.digest else CodeStatus.CHANGED
            before, name = old.code if old else None, new_names[new.symbol]
            yield KernelRow(
                device=device, kernel=name, status=status, before=before, after=new.code, held_against=spilled
            )
        for old in self._gone:
            yield KernelRow(device=device, kernel=old_names[old.symbol], status=CodeStatus.REMOVED, before=old.code)

    def _worst_spill_like(self, new: XeKernel) -> int:
        """Take the worst of its family, else of the kernels that are gone, else of the whole program.

        The narrowest comes first, since a reference kernel that has always spilled would excuse any other.
        """
        relatives = [old for old in self._before if self._family(old) == self._family(new)]
        return max((old.code.spill_bytes for old in relatives or self._gone or self._before), default=0)

    def _pair_by(self, key: Callable[[XeKernel], Hashable]) -> None:
        waiting: dict[Hashable, list[XeKernel]] = {}
        for old in self._gone:
            waiting.setdefault(key(old), []).append(old)
        for new in list(self._new):
            if waiting.get(key(new)):
                self._pair(waiting[key(new)].pop(0), new)

    def _pair_by_likeness(self) -> None:
        """Pair two kernels of a family only if each is more like the other than like any third."""
        triples = {kernel: _triples(self._names[kernel.symbol].words) for kernel in (*self._gone, *self._new)}

        def nearest(kernel: XeKernel, others: Sequence[XeKernel]) -> XeKernel | None:
            distances = {
                other: (triples[kernel] - triples[other]).total() + (triples[other] - triples[kernel]).total()
                for other in others
                if self._family(other) == self._family(kernel)
            }
            closest = [other for other, distance in distances.items() if distance == min(distances.values())]
            return closest[0] if len(closest) == 1 else None

        choices = {new: nearest(new, self._gone) for new in self._new}
        mutual = [(old, new) for new, old in choices.items() if old and nearest(old, self._new) == new]
        for old, new in mutual:
            self._pair(old, new)

    def _pair(self, old: XeKernel, new: XeKernel) -> None:
        self._earlier[new] = old
        self._gone.remove(old)
        self._new.remove(new)

    def _family(self, kernel: XeKernel) -> str:
        return self._names[kernel.symbol].family


def _triples(words: Sequence[str]) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[at : at + 3]) for at in range(len(words)))
