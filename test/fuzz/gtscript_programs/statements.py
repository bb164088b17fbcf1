"""Writes the statements of a loop."""

from accesses import is_readable, is_set, read, write
from expressions import condition, constant, expression, inexact, value
from model import Role, Scope, Variable
from regions import halves, region


def is_writable(scope: Scope, variable: Variable) -> bool:
    loop = scope.loop
    if loop.order == "PARALLEL" and (variable.axes != "IJK" or variable.storage in loop.read_vertically):
        return False
    return variable not in scope.counters


def new_output(scope: Scope, dtype: str) -> Variable:
    program = scope.program
    axes = "IJ" if scope.loop.step and program.tries("fewer axes", 0.35) else "IJK"
    data_dims = program.pick((2,), (3,), (2, 2)) if program.tries("data dimensions", 0.35) else ()
    output = program.add(Role.OUTPUT, dtype, axes, data_dims=data_dims)
    if program.tries("aliases", 0.7):
        program.add(Role.OUTPUT, dtype, axes, data_dims=data_dims, alias_of=output)
    return output


def target(scope: Scope) -> Variable:
    """Returns an output or a narrow temporary. It favours temporaries that other intervals have begun to set."""
    program = scope.program
    known = [
        variable
        for variable in program.variables
        if variable.role in (Role.OUTPUT, Role.NARROW)
        and is_writable(scope, variable)
        and (is_set(scope, variable, 0) or (variable.levels and scope.depth == 0))
    ]
    if program.chance(0.45 ** len(known)):
        return new_output(scope, program.any_type())
    return program.random.choices(known, [1 if is_set(scope, variable, 0) else 6 for variable in known])[0]


def assign(scope: Scope, variable: Variable) -> None:
    program, loop = scope.program, scope.loop
    was_set = is_set(scope, variable, 0)
    loop.written.add(variable.storage)
    if not was_set and scope.depth == 0 and loop.has_fixed_bounds:
        loop.filled.add(variable)
    left = write(scope, variable, may_shift=was_set)
    is_plain = "float" in variable.dtype and (variable.axes == "IJK" or variable.dtype == "float64")
    if was_set and is_plain and program.chance(0.25):
        operand = expression(scope, variable.dtype, program.pick(0, 1, 1, 2))
        scope.emit(f"{left} {program.pick('+=', '-=', '*=')} {operand}")
    else:
        scope.emit(f"{left} = {value(scope, variable.dtype, may_convert=True)}")
    scope.assigned.add(variable)
    variable.is_unread = variable.is_temporary


def introduce(scope: Scope, role: Role) -> Variable:
    """Writes the first assignment to a new temporary."""
    program, loop, dtype = scope.program, scope.loop, scope.program.any_type()
    is_everywhere = scope.depth == 0 and loop.has_fixed_bounds
    is_flat = is_everywhere and bool(loop.step) and dtype != "bool" and program.tries("IJ temporaries", 0.7)
    variable = program.add(role, dtype, "IJ" if is_flat else "IJK")
    scope = scope.but(producing=variable) if role is Role.WIDE else scope
    loop.written.add(variable)
    if is_flat:
        scope.emit(f"{variable.name}: Field[IJ, np.{dtype}] = {value(scope, dtype, may_convert=True)}")
    elif not scope.regions and program.tries("regions", 0.2):
        for text, box in halves(program):
            inner = scope.block(f"with horizontal({text}):", regions=(box,))
            inner.emit(f"{variable.name} = {value(inner, dtype, may_convert=False)}")
    elif dtype != "bool" and program.chance(0.1):
        scope.emit(f"{variable.name}: {dtype} = {value(scope, dtype, may_convert=True)}")
    else:
        scope.emit(f"{variable.name} = {value(scope, dtype, may_convert=False)}")
    scope.assigned.add(variable)
    loop.introduced.add(variable)
    variable.is_unread = True
    if is_everywhere:
        loop.filled.add(variable)
    return variable


def publish(scope: Scope, variable: Variable) -> None:
    """Stores a temporary in a new output, so that its value counts."""
    if is_readable(scope, variable):
        output = scope.program.add(Role.OUTPUT, variable.dtype)
        scope.loop.written.add(output)
        text = read(scope, variable)
        if "float" in variable.dtype and variable.role is Role.WIDE:
            text += f" - {read(scope, variable)} * {constant(scope, variable.dtype, 0.5)}"
        scope.emit(f"{write(scope, output, may_shift=False)} = {text}")


def branches(scope: Scope) -> None:
    program = scope.program
    # All conditions come first, since one may need an index that has to be computed ahead of the `if`.
    heads = [f"if {condition(scope)}:"]
    heads += [f"elif {condition(scope)}:"] if program.chance(0.2) else []
    heads += ["else:"] if program.chance(0.4) else []
    for head in heads:
        body(scope.block(head), program.pick(1, 1, 1, 2))


def repetition(scope: Scope) -> None:
    program = scope.program
    dtype = program.literal_type("int")
    limit = program.pick("2", "3") if program.chance(0.4) else f"{expression(scope.but(is_tame=True), dtype, 0)} % 4"
    extra = f" and {condition(scope)}" if program.chance(0.4) else ""
    if scope.producing:
        name, counters = program.name("counter"), scope.counters
    else:
        counter = program.add(Role.NARROW, dtype)
        name, counters = counter.name, (*scope.counters, counter)
        scope.loop.written.add(counter)
        scope.assigned.add(counter)
    scope.emit(f"{name} = 0")
    inner, counts_first = scope.block(f"while {name} < {limit}{extra}:", counters=counters), program.chance(0.5)
    if counts_first:
        inner.emit(f"{name} += 1")
    body(inner, program.pick(1, 1, 2))
    if not counts_first:
        inner.emit(f"{name} += 1")


def restriction(scope: Scope) -> None:
    program = scope.program
    count, fits = program.pick(1, 1, 1, 2, 2, 3), scope.producing is not None
    texts, boxes = zip(*(region(program, program.pick("I", "J", "IJ"), fits=fits) for _ in range(count)))
    body(scope.block(f"with horizontal({', '.join(texts)}):", regions=boxes), 1 if count > 1 else program.pick(1, 2))


def compound(scope: Scope) -> bool:
    """Perhaps writes a statement with a block, and returns whether it did."""
    program, probability = scope.program, (0.3, 0.2, 0.08, 0)[scope.depth]
    kinds = [("if", branches), ("while", repetition), *([] if scope.regions else [("regions", restriction)])]
    program.random.shuffle(kinds)
    for feature, writer in kinds:
        if program.tries(feature, probability):
            writer(scope)
            return True
    return False


def body(scope: Scope, count: int) -> None:
    program = scope.program
    for remaining in reversed(range(count)):
        if compound(scope):
            continue
        if scope.producing:
            assign(scope, scope.producing)
        elif program.tries("inexact functions", 0.3):
            # Nothing reads this output, so its rounding errors go no further.
            output = program.add(Role.PRIVATE, program.pick(program.main_type, "float32", "float64"), is_inexact=True)
            scope.emit(f"{write(scope, output, may_shift=False)} = {inexact(scope, output.dtype)}")
        elif program.chance(0.4 if remaining else 0.15 * (scope.depth == 0)):
            introduce(scope, Role.NARROW)
        else:
            assign(scope, target(scope))
    for variable in program.variables[:]:
        is_local = variable in scope.assigned and variable not in scope.loop.filled and not variable.levels
        if is_local and variable.is_unread and not scope.producing:
            publish(scope, variable)


def produce(scope: Scope) -> None:
    """Sets or updates a wide temporary. These statements open a loop."""
    program, loop = scope.program, scope.loop
    known = [
        variable
        for variable in program.variables
        if variable.role is Role.WIDE
        and variable.levels
        and variable not in loop.read | loop.written
        and is_writable(scope, variable)
    ]
    unset = [variable for variable in known if not is_set(scope, variable, 0)]
    if known and program.chance(0.85 if unset else 0.35):
        variable = program.pick(*(unset or known))
        loop.written.add(variable)
        if unset or not compound(scope.but(producing=variable)):
            assign(scope.but(producing=variable), variable)
    else:
        compound(scope.but(producing=introduce(scope, Role.WIDE)))
