"""Whether two backends computed the same."""

import numpy as np

from .fields import Array, Arrays, beside

#: Peers contract and reorder arithmetic. An element may differ by the first share of itself plus the second share of
#: its field's largest. The narrowest float of a program chooses the pair.
_TOLERANCES = {8: (1e-8, 1e-11), 4: (1e-3, 1e-5)}


class Reference:
    def __init__(self, backend: str, arguments: Arrays) -> None:
        self.backend, self._expected = backend, arguments.copy_outputs()
        self._largest = {name: float(abs(array).max()) for name, array in self._expected.items()}
        if spoilt := [name for name, largest in self._largest.items() if not np.isfinite(largest)]:
            raise ArithmeticError(f"{', '.join(spoilt)} is not finite")
        narrowest = min(array.itemsize for array in arguments.arrays.values() if array.dtype.kind == "f")
        self._relative, self._absolute = _TOLERANCES[narrowest]

    def difference(self, arguments: Arrays) -> str | None:
        """Describes the first output that is wrong."""
        for name, found in arguments.outputs.items():
            if wrong := self._count_wrong(name, found):
                return f"{wrong} of {found.size} values of {name} differ from {self.backend}'s"
        return None

    def _count_wrong(self, name: str, found: Array) -> int:
        expected = beside(self._expected[name], found)
        close = found == expected
        if found.dtype.kind == "f" and not close.all():
            close = abs(found - expected) <= self._relative * abs(expected) + self._absolute * self._largest[name]
        return 0 if close.all() else found.size - int(close.sum())
