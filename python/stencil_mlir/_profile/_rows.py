"""Sums a profile's times up by program, and names the cause of the time that each loses."""

import dataclasses
from collections.abc import Mapping

from .. import _native
from ._recorder import Totals, Variant

#: The share of the bandwidth limit from which memory, and nothing that we could name, is what a program waits for.
_GOOD_SHARE = 0.5
#: The bytes of a call below which starting its kernels and threads takes about as long as moving them.
_SMALL_CALL = 1 << 20
#: The share of a program's lost time from which a cause is worth advice.
_NOTABLE = 0.2

type _Advice = tuple[str, str]

_COMPILING_AGAIN = (
    "compiling again",
    (
        "It was compiled again after its first call. That happens for each new value of a static argument, each new "
        "connectivity, and each new layout or aliasing of its fields. Keep those the same, and define programs once."
    ),
)
_INTERPRETER = "the interpreter", 'The interpreter is slow on purpose. Use the target "cpu".'
_STAGED = (
    "copies to the GPU",
    'Each call copies its fields to the GPU and back. Keep them there, with the target "gpu".',
)
_SMALL = "small fields", "A call moves too little to keep memory busy. Put more statements into one program."
_MEMORY = (
    "memory bandwidth",
    "It runs near the limit, so only fewer bytes help. Use float32, or merge it with the programs around it.",
)
_UNEXPLAINED = (
    "arithmetic or gathers",
    "Its kernels do not wait for memory alone. `explain` shows what they compute again, and `tune` tries other schedules.",
)


@dataclasses.dataclass(frozen=True)
class Kernel:
    """One loop nest of a program."""

    #: The fields that it writes.
    outputs: str
    #: The file and the line of its first stage, if they are known.
    source: tuple[str, int] | None
    seconds: float


@dataclasses.dataclass(frozen=True)
class Row:
    """The totals of all programs of one name. Times are in seconds."""

    name: str
    calls: int
    running: float
    #: The time in calls before and after the compiled code.
    in_python: float
    compiling: float
    #: The time beyond what the compulsory bytes need at the limit. The first compilation does not count.
    lost: float
    #: The compulsory bytes of an average call, and their rate as a share of the limit, if they are known.
    bytes_per_call: float | None
    share_of_limit: float | None
    #: The causes of the lost time, from the likeliest, each with what to try.
    advice: list[_Advice]
    kernels: list[Kernel]

    @property
    def cause(self) -> str:
        return self.advice[0][0] if self.advice else ""

    @property
    def source(self) -> tuple[str, int] | None:
        """The file and the line of the kernel that took longest."""
        return max(self.kernels, key=lambda kernel: kernel.seconds).source if self.kernels else None


def summarize(programs: Mapping[str, Totals], bandwidth: float | None) -> list[Row]:
    counted = [variant for totals in programs.values() for variant in totals.variants.values() if variant.counted_calls]
    limits = {
        machine: bandwidth or _measure_limit(machine, [one for one in counted if _machine(one) == machine])
        for machine in set(map(_machine, counted))
    }
    rows = [_row(name, totals, limits) for name, totals in programs.items()]
    return sorted(rows, key=lambda row: (row.lost, row.compiling), reverse=True)


def _machine(variant: Variant) -> tuple[bool, int | None]:
    """Returns whether a variant ran on a GPU, and on how many threads otherwise."""
    return (True, None) if variant.target.startswith("gpu") else (False, variant.threads)


def _measure_limit(machine: tuple[bool, int | None], variants: list[Variant]) -> float | None:
    try:
        return _native.Triad(*machine).limit(*map(sum, zip(*(variant.traffic for variant in variants))))
    except MemoryError:  # The times are worth having without the shares.
        return None


def _bytes(variant: Variant) -> int:
    read, written, updated = variant.traffic
    return read + written + 2 * updated


def _row(name: str, totals: Totals, limits: Mapping[tuple[bool, int | None], float | None]) -> Row:
    variants = list(totals.variants.values())
    calls, seconds = sum(one.counted_calls for one in variants), sum(one.counted_seconds for one in variants)
    size = sum(map(_bytes, variants)) / calls if calls else None
    needed = [_bytes(one) / limit for one in variants if one.counted_calls and (limit := limits[_machine(one)])]
    share = sum(needed) / seconds if needed and seconds else None
    lost_running = totals.running * max(0.0, 1.0 - (share or 0.0))
    slowest = max(variants, key=lambda variant: variant.seconds, default=None)
    losses = [
        (lost_running, _about_running(slowest, size, share) if slowest else []),
        (totals.in_python, [_about_python(totals)]),
        (totals.compiling_again, [_COMPILING_AGAIN]),
    ]
    lost = sum(loss for loss, _ in losses)
    losses.sort(key=lambda pair: pair[0], reverse=True)
    advice = [one for loss, causes in losses if loss > _NOTABLE * lost for one in causes]
    return Row(
        name,
        totals.calls,
        totals.running,
        totals.in_python,
        totals.compiling,
        lost,
        size,
        share,
        advice,
        _kernels(variants),
    )


def _kernels(variants: list[Variant]) -> list[Kernel]:
    """Returns the kernels of all variants. Those with the same number, outputs and source count as one."""
    seconds: dict[tuple[int, str, tuple[str, int] | None], float] = {}
    for variant in variants:
        for number, (outputs, source) in enumerate(variant.findings[0]):
            key = number, outputs, source
            seconds[key] = seconds.get(key, 0.0) + variant.kernel_seconds.get(number, 0.0)
    return [Kernel(outputs, source, total) for (_, outputs, source), total in seconds.items()]


def _about_running(variant: Variant, size: float | None, share: float | None) -> list[_Advice]:
    if variant.target in ("interpreter", "gpu_staged"):
        return [_INTERPRETER if variant.target == "interpreter" else _STAGED]
    if share is not None and share >= _GOOD_SHARE:
        return [_MEMORY]
    return variant.findings[1] or [_SMALL if size is not None and size < _SMALL_CALL else _UNEXPLAINED]


def _about_python(totals: Totals) -> _Advice:
    each = f"Each call spends {1e6 * totals.in_python / max(totals.calls, 1):,.0f} µs in Python."
    optimize = " `python -O` turns off GT4Py's own checks of a program's arguments." if __debug__ else ""
    return (
        "Python",
        f"{each}{optimize} `stencil_mlir.record` replays a whole step with no Python between its calls.",
    )
