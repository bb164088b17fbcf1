"""Writes horizontal regions."""

from model import Box, Program

#: An end of a region: the edge that it counts from (0 or -1) and its distance from there. An open end is `None`.
Bound = tuple[int, int] | None


def position(bound: Bound, size: int) -> int | None:
    return None if bound is None else bound[1] + (size - 1 if bound[0] else 0)


def spelling(axis: str, bound: Bound) -> str:
    return "" if bound is None else f"{axis}[{bound[0]}]" + (f" {bound[1]:+}" if bound[1] else "")


def span(program: Program, is_small: bool) -> tuple[Bound, Bound]:
    edge = program.pick(0, -1)
    inwards = program.pick(0, 0, 0, 1, 1, 2, -1)
    first = -inwards if edge else inwards
    line = (edge, first), (edge, first + 1)
    if is_small:
        return line
    band = (edge, first - 1), (edge, first + 1)
    inside = (0, program.pick(0, 1, 2)), (-1, program.pick(0, 1, -1))
    return program.pick(line, line, line, band, inside, (None, line[1]), (line[0], None))


def region(program: Program, axes: str, *, is_small: bool = False, fits: bool = False) -> tuple[str, Box]:
    """Returns a region that is bounded along `axes`.

    With `fits`, no bound passes the opposite edge. GT4Py assumes so when it sizes the halos of temporaries.
    """
    texts, box = [], {}
    for axis in "IJ":
        size = program.domain[axis]
        while True:
            start, end = span(program, is_small) if axis in axes else (None, None)
            bounds = [bound for bound in (start, end) if bound]
            if not fits or all(offset > -size if edge else offset <= size for edge, offset in bounds):
                break
        is_line = start and end == (start[0], start[1] + 1)
        texts.append(spelling(axis, start) + ("" if is_line else f":{spelling(axis, end)}"))
        box[axis] = position(start, size), position(end, size)
    return f"region[{', '.join(texts)}]", box


def halves(program: Program) -> list[tuple[str, Box]]:
    """Returns two regions that cover the plane."""
    axis, bound = program.pick("I", "J"), program.pick((0, 0), (0, 1), (-1, 0), (-1, 1))
    text, index = spelling(axis, bound), position(bound, program.domain[axis])
    pattern = "region[{}, :]" if axis == "I" else "region[:, {}]"
    plane: Box = {"I": (None, None), "J": (None, None)}
    return [
        (pattern.format(f":{text}"), plane | {axis: (None, index)}),
        (pattern.format(f"{text}:"), plane | {axis: (index, None)}),
    ]
