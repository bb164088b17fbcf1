"""Presents a profile as a table, or as a timeline."""

import json
import os
import textwrap
from collections.abc import Sequence

from ._recorder import Recorder
from ._rows import Row

_TIMELINE_VERSION = 1
#: The number of rows that get advice, and the least share of all lost time that each must have.
_ADVISED_ROWS, _ADVISED_SHARE = 3, 0.1
_WIDTH = 110
_HEADINGS = "Program or kernel", "Source", "Calls", "Run ms", "Limit %", "Python ms", "Compile ms", "Lost ms", "Cause"
_TEXT_COLUMNS = 0, 1, len(_HEADINGS) - 1


def _ms(seconds: float) -> str:
    return f"{1e3 * seconds:,.1f}"


def _place(source: tuple[str, int] | None) -> str:
    return f"{os.path.basename(source[0])}:{source[1]}" if source else ""


def _cells(row: Row) -> list[Sequence[str]]:
    share = "" if row.share_of_limit is None else f"{100 * row.share_of_limit:.0f}"
    times = _ms(row.running), share, _ms(row.in_python), _ms(row.compiling), _ms(row.lost)
    lines: list[Sequence[str]] = [(row.name, _place(row.source), str(row.calls), *times, row.cause)]
    for kernel in row.kernels if len(row.kernels) > 1 else ():
        label = textwrap.shorten(f"writes {kernel.outputs}", 40, placeholder=" ...")
        lines.append((f"  {label}", _place(kernel.source), "", _ms(kernel.seconds), *[""] * 5))
    return lines


def table(rows: Sequence[Row], seconds: float) -> str:
    if not rows:
        return f"No program of stencil-mlir was called in {_ms(seconds)} ms. Do the programs have one of its backends?"
    running, in_python = sum(row.running for row in rows), sum(row.in_python for row in rows)
    compiling, lost = sum(row.compiling for row in rows), sum(row.lost for row in rows)
    outside = max(0.0, seconds - running - in_python - compiling)
    parts = f"{_ms(running)} running, {_ms(compiling)} compiling, {_ms(in_python)} in Python within calls"
    lines = [f"{_ms(seconds)} ms in all: {parts}, and {_ms(outside)} outside calls.", ""]
    cells = [_HEADINGS, *(line for row in rows for line in _cells(row))]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for line in cells:
        padded = (
            cell.ljust(widths[at]) if at in _TEXT_COLUMNS else cell.rjust(widths[at]) for at, cell in enumerate(line)
        )
        lines.append("  ".join(padded).rstrip())
    advised = [row for row in rows[:_ADVISED_ROWS] if row.lost >= _ADVISED_SHARE * lost]
    advice = [f"{row.name}, {cause}: {text}" for row in advised or rows[:1] for cause, text in row.advice]
    if outside > running + in_python:
        advice.append("Most time passes outside our programs, in NumPy, files or other Python. cProfile shows where.")
    if advice:
        lines += ["", "What to try:"]
    for text in advice:
        lines.append(
            textwrap.fill(
                text,
                _WIDTH,
                initial_indent="- ",
                subsequent_indent="  ",
                break_long_words=False,
                break_on_hyphens=False,
            )
        )
    return "\n".join(lines)


def timeline(recorder: Recorder) -> str:
    events = [
        {
            "name": span.name if span.activity in ("call", "kernel") else f"{span.activity} {span.name}".strip(),
            "cat": span.activity,
            "ph": "X",
            "pid": os.getpid(),
            "tid": span.thread,
            # Both ends are rounded to whole nanoseconds, so that spans which touch do not come to overlap.
            "ts": (start := round(1e9 * (span.start - recorder.start))) / 1e3,
            "dur": (round(1e9 * (span.start + span.seconds - recorder.start)) - start) / 1e3,
        }
        for span in sorted(recorder.spans, key=lambda span: (span.start, -span.seconds))
    ]
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms", "otherData": {"version": _TIMELINE_VERSION}})
