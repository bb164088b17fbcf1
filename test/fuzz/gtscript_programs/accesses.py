"""Writes accesses that stay inside their arrays, see only elements that are set, and mean the same on `debug`."""

from model import Role, Scope, Variable

SIDEWAYS = (-2, -1, -1, -1, 0, 0, 1, 1, 1, 2)
VERTICAL = (-2, -1, -1, 1, 1, 2)


def new_input(scope: Scope, dtype: str) -> Variable:
    program = scope.program
    if scope.is_scalar or program.chance(0.1):
        return program.add(Role.SCALAR, dtype, "")
    axes = program.pick("IJ", "IJ", "IJ", "K", "K", "I", "J", "IK", "JK") if program.tries("fewer axes", 0.4) else "IJK"
    if program.tries("data dimensions", 0.5):
        return program.add(Role.INPUT, dtype, program.pick(axes, axes, ""), data_dims=program.pick((2,), (3,), (2, 3)))
    is_special = "float" in dtype and not scope.is_tame and program.tries("special values", 0.5)
    return program.add(Role.INPUT, dtype, axes, has_special_values=is_special)


def is_set(scope: Scope, variable: Variable, offset: int) -> bool:
    """Returns whether a read at this vertical offset finds a value at every level of the loop."""
    loop = scope.loop
    if not variable.is_temporary or (offset == 0 and variable in scope.assigned):
        return True
    is_behind = offset * loop.step < 0 and variable in loop.filled
    return all(k + offset in variable.levels or (is_behind and k + offset in loop.levels) for k in loop.levels)


def is_complete(scope: Scope, variable: Variable) -> bool:
    return not variable.is_temporary or len(variable.levels) == scope.program.domain["K"]


def is_finished_early(scope: Scope, variable: Variable) -> bool:
    """Returns whether `debug` may have run this loop's writes to the variable on all levels already."""
    return variable.role is Role.WIDE and variable in scope.loop.written and variable is not scope.producing


def vertical_offsets(scope: Scope, variable: Variable) -> list[int]:
    """Returns the nonzero offsets at which the variable may be read."""
    if "K" not in variable.axes or (scope.loop.order == "PARALLEL" and variable.storage in scope.loop.written):
        return []
    offsets = [offset for offset in VERTICAL if is_set(scope, variable, offset)]
    return [offset for offset in offsets if offset * scope.loop.step < 0 or not is_finished_early(scope, variable)]


def allows_any_level(scope: Scope, variable: Variable) -> bool:
    is_racy = scope.loop.order == "PARALLEL" and variable.storage in scope.loop.written
    return "K" in variable.axes and is_complete(scope, variable) and not (is_racy or is_finished_early(scope, variable))


def allows_sideways(scope: Scope, variable: Variable) -> bool:
    if variable.role is not Role.WIDE:
        return variable.role is Role.INPUT
    is_settled = variable not in scope.loop.written or variable in scope.loop.introduced
    return is_settled and variable is not scope.producing and not scope.regions


def is_readable(scope: Scope, variable: Variable) -> bool:
    if variable.role is Role.PRIVATE or (scope.is_scalar and variable.role is not Role.SCALAR):
        return False
    if scope.is_tame:
        return variable.role in (Role.SCALAR, Role.INPUT) and not variable.has_special_values
    if scope.producing and variable.role in (Role.OUTPUT, Role.NARROW):
        return False
    if variable.axes == "IJ" and is_finished_early(scope, variable):
        return False
    return is_set(scope, variable, 0) or bool(vertical_offsets(scope, variable))


def choose(scope: Scope, dtype: str) -> Variable:
    """Returns a variable to read. It favours temporaries that nothing has read, and what the loop writes."""
    program = scope.program
    known = [variable for variable in program.variables if variable.dtype == dtype and is_readable(scope, variable)]
    if program.chance(0.4 ** len(known)):
        return new_input(scope, dtype)
    weights = [1 + 5 * each.is_unread + 2 * (each.storage in scope.loop.written) for each in known]
    return program.random.choices(known, weights)[0]


def integer(scope: Scope) -> str:
    """Returns an integer for use in a subscript, where GT4Py would take `K` for the name of an axis."""
    return read(scope, choose(scope, scope.program.pick("int32", "int64")), is_index=True)


def data_index(scope: Scope, variable: Variable, may_vary: bool) -> str:
    program = scope.program
    return ", ".join(
        f"{integer(scope)} % {size}"
        if may_vary and program.tries("variable data indices", 0.4)
        else str(program.random.randrange(size))
        for size in variable.data_dims
    )


def index_temporary(scope: Scope, value: str) -> str:
    scope.emit(f"{(name := scope.program.name('index'))} = {value}")
    return name


def variable_offset(scope: Scope, variable: Variable) -> str:
    program, levels = scope.program, scope.loop.levels
    if variable.is_temporary or program.chance(0.3):
        program.used.add("K as a value")
        variable.reaches("K", 0, program.domain["K"])
        return index_temporary(scope, f"{integer(scope)} % {program.domain['K']} - K")
    below, above = program.pick((0, 1), (1, 0), (1, 1), (2, 2), (0, 3))
    variable.reaches("K", levels.start - below, levels.stop + above)
    return f"{integer(scope)} % {below + above + 1} - {below}"


def absolute_level(scope: Scope, variable: Variable) -> str:
    program = scope.program
    count = program.domain["K"] + (not variable.is_temporary and program.chance(0.3))
    variable.reaches("K", 0, count)
    if program.tries("K as a value", 0.3):
        return program.pick(f"{count - 1} - K", "max(K - 1, 0)", f"(K + 2) % {count}")
    return f"{integer(scope)} % {count}" if program.chance(0.6) else str(program.random.randrange(count))


def subscript(scope: Scope, variable: Variable, offsets: dict[str, int], may_name_axes: bool = False) -> str:
    """Returns the variable at fixed offsets, and notes the indices that GT4Py's halos do not account for."""
    program, levels = scope.program, scope.loop.levels
    variable.reaches("K", levels.start + offsets.get("K", 0), levels.stop + offsets.get("K", 0))
    for box in scope.regions:
        for axis, (start, end) in box.items():
            size, offset = program.domain[axis], offsets.get(axis, 0)
            start, end = max(start or 0, 0), size if end is None else min(end, size)
            if start < end:
                variable.reaches(axis, start + offset, end + offset)
    if not any(offsets.values()) and not variable.data_dims:
        return variable.name
    if may_name_axes and not variable.data_dims and program.chance(0.15):
        return f"{variable.name}[{', '.join(f'{axis} {offset:+}' for axis, offset in offsets.items() if offset)}]"
    return f"{variable.name}[{', '.join(str(offsets.get(axis, 0)) for axis in variable.axes)}]"


def fixed_offsets(scope: Scope, variable: Variable) -> dict[str, int]:
    program, offsets = scope.program, {}
    if allows_sideways(scope, variable) and program.chance(0.75 if variable.is_temporary else 0.3):
        axes = program.pick("I", "I", "J", "IJ")
        offsets = {axis: program.pick(*SIDEWAYS) for axis in axes if axis in variable.axes}
    vertical = vertical_offsets(scope, variable)
    is_recurrence = variable.storage in scope.loop.written
    if vertical and (not is_set(scope, variable, 0) or program.chance(0.65 if is_recurrence else 0.25)):
        behind = [offset for offset in vertical if offset * scope.loop.step < 0]
        offsets["K"] = program.pick(*vertical, *behind)
        scope.loop.read_vertically.add(variable.storage)
    return offsets


def read(scope: Scope, variable: Variable, is_index: bool = False) -> str:
    program, name = scope.program, variable.name
    if variable.role is Role.SCALAR:
        return name
    scope.loop.read.add(variable.storage)
    variable.is_unread = False
    may_jump = not is_index and allows_any_level(scope, variable)
    index = data_index(scope, variable, may_vary=not is_index)
    suffix = f"[{index}]" if index else ""
    if not variable.axes:
        text = f"{name}.A{suffix}"
    # GT4Py fails to parse `at` in a region, and `debug` indexes a variable offset rightly only with all three axes.
    elif may_jump and not scope.regions and program.tries("absolute K", 0.3):
        scope.loop.read_vertically.add(variable.storage)
        text = f"{name}.at(K={absolute_level(scope, variable)}{f', ddim={suffix}' if index else ''})"
    elif may_jump and variable.axes == "IJK" and program.tries("variable K", 0.3):
        scope.loop.read_vertically.add(variable.storage)
        subscript(scope, variable, {})
        text = f"{name}[0, 0, {variable_offset(scope, variable)}]{suffix}"
    else:
        text = subscript(scope, variable, fixed_offsets(scope, variable), may_name_axes=not is_index) + suffix
    # `debug` reads a field that lacks an axis as a Python number, and would go on in double precision.
    return f"float32({text})" if variable.dtype == "float32" and variable.axes != "IJK" else text


def write(scope: Scope, variable: Variable, may_shift: bool) -> str:
    """Returns the target of an assignment. The loop has to list the variable as written already."""
    program, loop = scope.program, scope.loop
    # GT4Py counts whatever a target's subscripts read as written, so they read only temporaries of their own.
    indices = [
        index_temporary(scope, f"{integer(scope)} % {size}")
        if not scope.producing and program.tries("variable data indices", 0.3)
        else str(program.random.randrange(size))
        for size in variable.data_dims
    ]
    suffix = f"[{', '.join(indices)}]" if indices else ""
    text = subscript(scope, variable, {})
    may_shift = may_shift and bool(loop.step) and not scope.producing and allows_any_level(scope, variable)
    if may_shift and program.tries("writes at an offset", 0.5):
        offsets = vertical_offsets(scope, variable)
        inside = range(-loop.levels.start, program.domain["K"] - loop.levels.stop + 1)
        offsets = [offset for offset in offsets if offset in inside or not variable.is_temporary]
        if offsets and program.chance(0.6):
            subscript(scope, variable, {"K": (offset := program.pick(*offsets))})
            text = f"{variable.name}[0, 0, {offset}]"
        else:
            program.used.add("variable K")
            text = f"{variable.name}[0, 0, {index_temporary(scope, variable_offset(scope, variable))}]"
    return text + suffix
