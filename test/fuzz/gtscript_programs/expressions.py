"""Writes expressions of a given GTIR type and number of operations.

All but those of `inexact` are exactly rounded. Floats may overflow or be NaN. Integers never overflow: they are stored
with at most two digits, and multiplied only by tame values.
"""

from accesses import allows_sideways, choose, is_set, read, subscript
from model import NUMBERS, Scope

#: The interval of arguments for each inexact function. SciPy's `gamma` and `erfc` lose digits outside theirs.
INEXACT = {
    **dict.fromkeys(["sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "asinh", "exp", "cbrt", "erf"], (-6, 6)),
    **dict.fromkeys(["asin", "acos", "atanh"], (-0.875, 0.875)),
    **dict.fromkeys(["log", "log10", "**"], (0.125, 9)),
    "acosh": (1, 9),
    "gamma": (1, 3),
    "erfc": (-3, 0.5),
}
#: The parameters and bodies of `gtscript.function`s. They have no literals, so they keep the type of their arguments.
FUNCTIONS = {
    "blend": ("x, y", "difference = y - x", "return x + difference * y"),
    "fold": ("x, y", "result = x", "if x > y:", "    result = y - x", "return result"),
    "slope": ("x, y", "return (x[1, 0, 0] - x[0, -1, 0]) * y"),
}


def constant(scope: Scope, dtype: str, value: float) -> str:
    kind = dtype[:-2]
    text = str(float(value) if kind == "float" else int(value))
    text = f"({text})" if value < 0 else text
    return text if dtype == scope.program.literal_type(kind) else f"{dtype}({text})"


def literal(scope: Scope, dtype: str) -> str:
    """Returns a literal that is not zero."""
    values = (0.1, 0.5, 1, 1.5, 2, 3.3, -0.7, -2) if "float" in dtype else (1, 2, 3, 5, -1, -3)
    return constant(scope, dtype, scope.program.pick(*values))


def cast(scope: Scope, dtype: str, text: str) -> str:
    is_default = dtype == scope.program.literal_type(dtype[:-2]) and scope.program.chance(0.3)
    return f"{dtype[:-2] if is_default else dtype}({text})"


def leaf(scope: Scope, dtype: str) -> str:
    program = scope.program
    if dtype != "bool" and not scope.is_scalar and program.tries("K as a value", 0.15):
        return "K" if dtype == program.literal_type("int") else cast(scope, dtype, "K")
    return read(scope, choose(scope, dtype))


def operands(scope: Scope, dtype: str, size: int) -> list[str]:
    """Returns two operands whose common type is `dtype`."""
    program = scope.program
    other = program.pick(*NUMBERS[: NUMBERS.index(dtype) + 1]) if program.tries("mixed types", 0.25) else dtype
    share = program.random.randint(0, size)
    first = expression(scope, dtype, size - share)
    second = first if not share and program.chance(0.2) else expression(scope, other, share)
    second = literal(scope, other) if second == first else second
    return [first, second] if program.chance(0.7) else [second, first]


def divisor(scope: Scope, dtype: str) -> str:
    if scope.program.chance(0.5):
        return literal(scope, dtype)
    return f"(abs({leaf(scope, dtype)}) + {constant(scope, dtype, 1)})"


def remainder(scope: Scope, dtype: str, size: int) -> str:
    return scope.program.pick("({} % {})", "mod({}, {})").format(expression(scope, dtype, size), divisor(scope, dtype))


def call(scope: Scope, dtype: str, size: int) -> str:
    program, variable = scope.program, choose(scope, dtype)
    is_plain = variable.axes == "IJK" and not variable.data_dims and is_set(scope, variable, 0)
    if is_plain and allows_sideways(scope, variable):
        name, first = "slope", variable.name
        subscript(scope, variable, {"I": 1})
        subscript(scope, variable, {"J": -1})
        scope.loop.read.add(variable)
    else:
        name, first = program.pick("blend", "fold"), read(scope, variable)
    parameters, *body = FUNCTIONS[name]
    program.functions[name] = "\n    ".join([f"@gtscript.function\ndef {name}({parameters}):", *body])
    return f"{name}({first}, {expression(scope, dtype, size)})"


def floating(scope: Scope, dtype: str, size: int) -> str:
    program, tame = scope.program, scope.but(is_tame=True)
    if scope.allows_calls and not scope.is_tame and program.tries("functions", 0.25):
        return call(scope, dtype, size)
    if program.tries("mixed types", 0.15):
        whole = program.pick("int32", "int64")
        # GTIR computes a quotient or a root of integers in `float32`, but gives a temporary their type.
        match program.pick("cast", "cast", "cast", "quotient", "root"):
            case "quotient":
                return cast(scope, dtype, f"{expression(scope, whole, size)} / {divisor(scope, whole)}")
            case "root":
                return cast(scope, dtype, f"sqrt(abs({expression(scope, whole, size)}))")
        return cast(scope, dtype, expression(scope, program.pick(*NUMBERS, "bool"), size))
    match program.pick(*["arithmetic"] * 9, "/", "/", "%", "extreme", "extreme", "unary", "unary", "sqrt"):
        case "/":
            return f"({expression(scope, dtype, size)} / {divisor(scope, dtype)})"
        case "%":
            return remainder(scope, dtype, size)
        case "extreme":
            if program.chance(0.5):
                return f"{program.pick('min', 'max')}({expression(scope, dtype, size)}, {literal(scope, dtype)})"
            program.defines_signs_of_zeros = False
            return f"{program.pick('min', 'max')}({', '.join(operands(scope, dtype, size))})"
        case "unary":
            name = program.pick("-", "-", "+", "abs", "floor", "ceil", "trunc", "round", "round_away_from_zero")
            # `debug` rounds away from zero by adding a half, which is wrong for large odd numbers.
            return f"{name}({expression(tame if name == 'round_away_from_zero' else scope, dtype, size)})"
        case "sqrt":
            may_be_nan = not scope.is_tame and program.tries("special values", 0.5)
            return ("sqrt({})" if may_be_nan else "sqrt(abs({}))").format(expression(scope, dtype, size))
    return "(" + f" {program.pick('+', '-', '*')} ".join(operands(scope, dtype, size)) + ")"


def integral(scope: Scope, dtype: str, size: int) -> str:
    program, tame = scope.program, scope.but(is_tame=True)
    match program.pick("sum", "sum", "sum", "*", "**", "%", "extreme", "unary", "truncation", "cast"):
        case "*":
            return f"({expression(scope, dtype, size)} * {leaf(tame, dtype)})"
        case "**":
            return f"({leaf(tame, dtype)} ** {constant(scope, dtype, program.pick(2, 3))})"
        case "%":
            return remainder(scope, dtype, size)
        case "extreme":
            return f"{program.pick('min', 'max')}({', '.join(operands(scope, dtype, size))})"
        case "unary":
            return f"{program.pick('-', 'abs')}({expression(scope, dtype, size)})"
        case "truncation":
            return cast(scope, dtype, expression(tame, program.pick("float32", "float64"), min(size, 1)))
        case "cast":
            return cast(scope, dtype, expression(scope, program.pick("int32", "int64", "bool"), size))
    return "(" + f" {program.pick('+', '-')} ".join(operands(scope, dtype, size)) + ")"


def logical(scope: Scope, size: int) -> str:
    program = scope.program
    if size and program.chance(0.6):
        if program.chance(0.25):
            return f"(not {expression(scope, 'bool', size)})"
        first, second = expression(scope, "bool", size), expression(scope, "bool", program.pick(0, 1))
        return f"({first} {program.pick('and', 'or')} {second})"
    if program.tries("special values", 0.3):
        return f"{program.pick('isnan', 'isinf', 'isfinite')}({expression(scope, program.main_type, size)})"
    dtype = program.pick(*NUMBERS) if program.tries("mixed types", 0.4) else program.main_type
    relation = program.pick("<", "<", ">", ">", "<=", ">=", "==", "!=")
    return "(" + f" {relation} ".join(operands(scope, dtype, size)) + ")"


def expression(scope: Scope, dtype: str, size: int) -> str:
    if size == 0:
        return leaf(scope, dtype)
    if dtype == "bool":
        return logical(scope, size - 1)
    return (floating if "float" in dtype else integral)(scope, dtype, size - 1)


def condition(scope: Scope) -> str:
    """Returns the condition of an `if`, a `while` or a ternary."""
    program = scope.program
    return expression(scope.but(is_scalar=program.chance(0.2), allows_calls=False), "bool", program.pick(0, 1, 1, 1, 2))


def storable(scope: Scope, dtype: str, size: int) -> str:
    """Returns a value that a variable may keep."""
    text, program = expression(scope, dtype, size), scope.program
    if "int" not in dtype or size == 0:
        return text
    if program.chance(0.75):
        return f"({text} % {constant(scope, dtype, program.pick(7, 23, 97, -11))})"
    return f"min(max({text}, {constant(scope, dtype, -50)}), {constant(scope, dtype, 50)})"


def value(scope: Scope, dtype: str, may_convert: bool) -> str:
    """Returns a whole right-hand side. Only these are ternaries, as `debug` prints them without parentheses."""
    program = scope.program
    if program.chance(0.04):
        return program.pick("True", "False") if dtype == "bool" else literal(scope, dtype)
    if may_convert and dtype != "bool" and program.tries("mixed types", 0.2):
        source = program.pick(*NUMBERS)
        if "int" in dtype and "float" in source:
            return expression(scope.but(is_tame=True), source, 1)
        dtype = source
    if program.chance(0.12):
        first, second = (storable(scope, dtype, program.pick(0, 0, 1)) for _ in range(2))
        return f"{first} if {condition(scope)} else {second}"
    return storable(scope, dtype, program.pick(0, 1, 1, 1, 2, 2, 3))


def inexact(scope: Scope, dtype: str) -> str:
    """Returns an inexact function of an exact argument."""
    program = scope.program
    name = program.pick(*INEXACT, "**", "**", "exp", "log")
    low, high = INEXACT[name]
    argument = expression(scope, dtype, program.pick(0, 1))
    argument = f"({argument} % {constant(scope, dtype, high - low)} + {constant(scope, dtype, low)})"
    if name != "**":
        return f"{name}{argument}"
    exponent = leaf(scope.but(is_tame=True), program.pick(dtype, "int32")) if program.chance(0.4) else None
    return f"{argument} ** {exponent or program.pick('2', '3', '(-1)', constant(scope, dtype, 0.5))}"
