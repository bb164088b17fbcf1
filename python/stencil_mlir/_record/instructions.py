"""The meaning of the bytecode instructions of Python 3.12 to 3.14, on nodes. Any other instruction is refused."""

import builtins
import collections.abc
import dis
import importlib
import operator
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import attributes, builtin_calls, calls, containers, operators
from .graph import MISSING, Graph, Node, Raised
from .heap import CELL_CONTENTS, SLOT, items_of
from .kinds import Kind

if TYPE_CHECKING:
    from .bytecode import Frame

_WITHOUT_EFFECT = {"NOP", "RESUME", "EXTENDED_ARG", "NOT_TAKEN", "GET_YIELD_FROM_ITER"}
#: Python 3.12 keeps a null pointer below each callee, and later versions above it.
_CALLEE_ORDER = -1 if sys.version_info < (3, 13) else 1
_CONVERSIONS: dict[int, Any] = {1: str, 2: repr, 3: ascii}
_FUNCTION_PARTS = {1: "__defaults__", 2: "__kwdefaults__", 4: "__annotations__", 8: "__closure__", 16: "__annotate__"}
_UNARY = {
    "UNARY_NEGATIVE": ("__neg__", operator.neg),
    "UNARY_INVERT": ("__invert__", operator.invert),
    "INTRINSIC_UNARY_POSITIVE": ("__pos__", operator.pos),
}

type _Group = Callable[["Frame", Graph, str, int, dis.Instruction], bool]


def execute(frame: "Frame", instruction: dis.Instruction) -> None:
    name, number = instruction.opname, instruction.arg or 0
    name = instruction.argrepr if name == "CALL_INTRINSIC_1" else name.replace("_BORROW", "")
    if name not in _WITHOUT_EFFECT and not any(group(frame, frame.g, name, number, instruction) for group in _GROUPS):
        frame.g.refuse(
            f"a recording cannot follow this statement, which needs Python's instruction {name}. Declare a function that "
            "it is in with `host` or `skip`"
        )


def _variables(frame: "Frame", g: Graph, name: str, number: int, instruction: dis.Instruction) -> bool:
    stack, variables = frame.stack, frame.variables

    def load(index: int) -> None:
        stack.append(variables[index] or g.fail(UnboundLocalError(f"`{frame.names[index]}` has no value")))

    match name:
        case "LOAD_CONST" | "LOAD_SMALL_INT":
            stack.append(g.constant(instruction.argval))
        case "LOAD_FAST" | "LOAD_FAST_CHECK" | "LOAD_CLOSURE":
            load(number)
        case "STORE_FAST":
            variables[number] = stack.pop()
        case "LOAD_FAST_AND_CLEAR":
            stack.append(variables[number])
            variables[number] = None
        case "DELETE_FAST":
            variables[number] = None
        case "LOAD_FAST_LOAD_FAST" | "STORE_FAST_LOAD_FAST" | "STORE_FAST_STORE_FAST":
            for action, index in zip(name.split("_")[::2], divmod(number, 16)):
                _variables(frame, g, f"{action}_FAST", index, instruction)
        case "LOAD_GLOBAL":
            stack.extend([_global(frame, instruction.argval), *[None] * (number & 1)][::_CALLEE_ORDER])
        case "STORE_GLOBAL" | "DELETE_GLOBAL":
            scope = g.heap.part(frame.function, "__globals__")
            value = stack.pop() if name == "STORE_GLOBAL" else g.constant(MISSING)
            g.heap.write(scope, items_of(scope), instruction.argval, value)
        case "MAKE_CELL":
            cell, content = g.allocate(types.CellType), variables[number]
            variables[number] = cell
            if content is not None:
                g.heap.write(cell, SLOT, CELL_CONTENTS, content)
        case "COPY_FREE_VARS":
            variables[len(variables) - number :] = g.heap.members(g.heap.part(frame.function, "__closure__"))
        case "LOAD_DEREF":
            stack.append(frame.read_cell(number))
        case "STORE_DEREF" | "DELETE_DEREF":
            g.heap.write(
                variables[number], SLOT, CELL_CONTENTS, stack.pop() if name == "STORE_DEREF" else g.constant(MISSING)
            )
        case "POP_TOP" | "POP_ITER" | "END_FOR":
            frame.pop(-dis.stack_effect(instruction.opcode))
        case "PUSH_NULL":
            stack.append(None)
        case "COPY":
            stack.append(stack[-number])
        case "SWAP":
            stack[-1], stack[-number] = stack[-number], stack[-1]
        case "LOAD_ASSERTION_ERROR" | "LOAD_COMMON_CONSTANT":
            stack.append(g.constant((AssertionError, NotImplementedError, tuple, all, any)[number]))
        case "IMPORT_NAME":
            level, names = map(g.fix, frame.pop(2))
            scope = g.heap.part(frame.function, "__globals__")
            try:
                stack.append(
                    g.constant(importlib.__import__(instruction.argval, scope.value, None, names or (), level))
                )
            except ImportError as error:
                g.fail(error)
        case "IMPORT_FROM":
            stack.append(attributes.get(g, stack[-1], instruction.argval))
        case _:
            return False
    return True


def _global(frame: "Frame", name: str) -> Node:
    g = frame.g
    scope = g.heap.part(frame.function, "__globals__")
    if (None, "") not in scope.origins:
        scope.origins.append((None, ""))
    found = g.heap.item(scope, name)
    found = found if found.value is not MISSING else g.heap.item(g.constant(vars(builtins)), name)
    return found if found.value is not MISSING else g.fail(NameError(f"name {name!r} is not defined"))


def _expressions(frame: "Frame", g: Graph, name: str, number: int, instruction: dis.Instruction) -> bool:
    stack, pop = frame.stack, frame.pop
    match name:
        case "LOAD_ATTR":
            stack.extend([attributes.get(g, stack.pop(), instruction.argval), *[None] * (number & 1)])
        case "LOAD_SUPER_ATTR":
            _, cls, owner = pop(3)
            stack.extend([attributes.get_from_base(g, g.fix(cls), owner, instruction.argval), *[None] * (number & 1)])
        case "STORE_ATTR" | "DELETE_ATTR":
            attributes.put(
                g, stack.pop(), instruction.argval, stack.pop() if name == "STORE_ATTR" else g.constant(MISSING)
            )
        case "BINARY_SUBSCR" | "BINARY_OP" if name == "BINARY_SUBSCR" or instruction.argrepr == "[]":
            stack.append(operators.get_item(g, *pop(2)))
        case "BINARY_OP":
            stack.append(operators.binary(g, instruction.argrepr, *pop(2)))
        case "COMPARE_OP":
            result = operators.binary(g, instruction.argval, *pop(2))
            stack.append(operators.to_bool(g, result) if instruction.argrepr.startswith("bool") else result)
        case "IS_OP" | "CONTAINS_OP":
            left, right = pop(2)
            result = operators.is_identical(g, left, right) if name == "IS_OP" else operators.contains(g, right, left)
            stack.append(operators.negate(g, result) if number else result)
        case "TO_BOOL":
            stack.append(operators.to_bool(g, stack.pop()))
        case "UNARY_NOT":
            stack.append(operators.negate(g, stack.pop()))
        case "UNARY_NEGATIVE" | "UNARY_INVERT" | "INTRINSIC_UNARY_POSITIVE":
            stack.append(operators.unary(g, *_UNARY[name], stack.pop()))
        case "BUILD_SLICE":
            stack.append(calls.compute(g, slice, *pop(number)))
        case "BINARY_SLICE" | "STORE_SLICE":
            stack.append(calls.compute(g, slice, *pop(2)))
            _expressions(frame, g, name.replace("SLICE", "SUBSCR"), 0, instruction)
        case "STORE_SUBSCR" | "DELETE_SUBSCR":
            owner, key = pop(2)
            operators.put_item(g, owner, key, stack.pop() if name == "STORE_SUBSCR" else g.constant(MISSING))
        case "FORMAT_VALUE" | "FORMAT_SIMPLE" | "FORMAT_WITH_SPEC":
            value, *spec = pop(2 if name == "FORMAT_WITH_SPEC" or number & 4 else 1)
            value = calls.describe(g, _CONVERSIONS[number & 3], value) if number & 3 else value
            stack.append(calls.describe(g, format, value, *spec))
        case "CONVERT_VALUE":
            stack.append(calls.describe(g, _CONVERSIONS[number], stack.pop()))
        case "BUILD_STRING":
            stack.append(calls.compute(g, "".join, g.new_tuple(pop(number))))
        case _:
            return False
    return True


def _collections(frame: "Frame", g: Graph, name: str, number: int, instruction: dis.Instruction) -> bool:
    stack, pop = frame.stack, frame.pop
    match name:
        case "BUILD_TUPLE":
            stack.append(g.new_tuple(pop(number)))
        case "BUILD_LIST":
            stack.append(g.heap.new_list(pop(number)))
        case "BUILD_SET":
            stack.append(containers.new_set(g, pop(number)))
        case "BUILD_MAP":
            items = pop(2 * number)
            stack.append(g.heap.new_dict({calls.key_of(g, key): value for key, value in zip(items[::2], items[1::2])}))
        case "BUILD_CONST_KEY_MAP":
            *values, keys = pop(number + 1)
            stack.append(g.heap.new_dict(dict(zip(keys.value, values))))
        case "LIST_APPEND" | "LIST_EXTEND":
            item = stack.pop()
            containers.call_method(g, list, name.removeprefix("LIST_").lower(), [stack[-number], item], {})
        case "SET_ADD" | "SET_UPDATE":
            items = [stack.pop()] if name == "SET_ADD" else builtin_calls.drain(g, stack.pop())
            stack[-number] = containers.new_set(g, [*map(g.constant, stack[-number].inputs[0].value), *items])
        case "MAP_ADD":
            key, value = pop(2)
            operators.put_item(g, stack[-number], key, value)
        case "DICT_UPDATE" | "DICT_MERGE":
            for key, value in containers.entries(g, stack.pop()).items():
                if name == "DICT_MERGE" and g.heap.item(stack[-number], key).value is not MISSING:
                    g.fail(TypeError(f"got multiple values for keyword argument {key!r}"))
                g.heap.write(stack[-number], items_of(stack[-number]), key, value)
        case "INTRINSIC_LIST_TO_TUPLE":
            stack.append(g.new_tuple(builtin_calls.drain(g, stack.pop())))
        case "UNPACK_SEQUENCE":
            stack.extend(operators.unpack(g, stack.pop(), number)[::-1])
        case "UNPACK_EX":
            items, (after, before) = builtin_calls.drain(g, stack.pop()), divmod(number, 256)
            if (end := len(items) - after) < before:
                g.fail(ValueError("there are too few values to unpack"))
            stack.extend([*items[:before], g.heap.new_list(items[before:end]), *items[end:]][::-1])
        case "GET_LEN":
            stack.append(calls.call(g, g.constant(len), [stack[-1]], {}))
        case "MATCH_SEQUENCE":
            cls = g.type_of(stack[-1])
            stack.append(
                g.constant(issubclass(cls, collections.abc.Sequence) and not issubclass(cls, str | bytes | bytearray))
            )
        case "MATCH_CLASS" if number == 0:
            subject, cls, names = pop(3)
            is_instance = calls.call(g, g.constant(isinstance), [subject, cls], {}).value
            found = [
                calls.call(g, g.constant(getattr), [subject, g.constant(one), g.constant(MISSING)], {})
                for one in names.value * is_instance
            ]
            matches = is_instance and all(node.value is not MISSING for node in found)
            stack.append(g.new_tuple(found) if matches else g.constant(None))
        case _:
            return False
    return True


def _new_function(code: Any, scope: Any, defaults: Any, keyword_defaults: Any, closure: Any) -> Any:
    function = types.FunctionType(
        code, scope, None, defaults, closure or tuple(types.CellType() for _ in code.co_freevars)
    )
    function.__kwdefaults__ = keyword_defaults
    return function


def _function(g: Graph, parts: dict[str, Node]) -> Node:
    names = ("__code__", "__globals__", "__defaults__", "__kwdefaults__", "__closure__")
    parts = {name: parts.get(name) or g.constant(None) for name in names}
    node = g.assemble(_new_function, list(parts.values()), parts)
    node.kind, node.allocation = Kind.OBJECT, node
    return node


def _calls(frame: "Frame", g: Graph, name: str, number: int, instruction: dis.Instruction) -> bool:
    stack, pop = frame.stack, frame.pop
    match name:
        case "KW_NAMES":
            frame.keywords = frame.code.co_consts[number]
        case "CALL" | "CALL_KW":
            names, frame.keywords = stack.pop().value if name == "CALL_KW" else frame.keywords, ()
            callee, *args = filter(None, pop(number + 2))
            count = len(args) - len(names)
            stack.append(calls.call(g, callee, args[:count], dict(zip(names, args[count:]))))
        case "CALL_FUNCTION_EX":
            callee, given, *named = filter(None, pop(1 - dis.stack_effect(instruction.opcode, instruction.arg)))
            kwargs = containers.entries(g, named[0]) if named else {}
            stack.append(calls.call(g, callee, builtin_calls.drain(g, given), kwargs))
        case "MAKE_FUNCTION":
            parts = {"__code__": stack.pop(), "__globals__": g.heap.part(frame.function, "__globals__")}
            parts |= {part: stack.pop() for flag, part in reversed(_FUNCTION_PARTS.items()) if number & flag}
            stack.append(_function(g, parts))
        case "SET_FUNCTION_ATTRIBUTE":
            value, function = pop(2)
            stack.append(_function(g, function.parts | {_FUNCTION_PARTS[number]: value}))
        case "RETURN_VALUE" | "RETURN_CONST":
            frame.result, frame.has_ended = (
                stack.pop() if name == "RETURN_VALUE" else g.constant(instruction.argval),
                True,
            )
        case "RETURN_GENERATOR":
            frame.result = g.iterator(frame)
            g.generators.append(frame)
        case "YIELD_VALUE":
            frame.result = stack.pop()
        case "SEND":
            value, inner = stack.pop(), stack[-1]
            stack[-1] = inner = g.iterator(operators.iterate(g, inner))
            is_generator = isinstance(inner.value, type(frame))
            yielded = inner.value.send(value) if is_generator else next(inner.value, None)
            stack.append(yielded or is_generator and inner.value.result or g.constant(None))
            if yielded is None:
                frame.jump(instruction.argval)
        case "END_SEND":
            del stack[-2]
        case _:
            return False
    return True


def _control(frame: "Frame", g: Graph, name: str, number: int, instruction: dis.Instruction) -> bool:
    stack = frame.stack
    match name:
        case "JUMP_FORWARD" | "JUMP_BACKWARD" | "JUMP_BACKWARD_NO_INTERRUPT":
            frame.jump(instruction.argval)
        case "POP_JUMP_IF_TRUE" | "POP_JUMP_IF_FALSE" | "POP_JUMP_IF_NONE" | "POP_JUMP_IF_NOT_NONE":
            tested = operators.is_identical(g, stack.pop(), g.constant(None)) if name.endswith("NONE") else stack.pop()
            if operators.truth(g, tested) == name.endswith(("IF_TRUE", "IF_NONE")):
                frame.jump(instruction.argval)
        case "GET_ITER":
            stack.append(g.iterator(operators.iterate(g, stack.pop())))
        case "FOR_ITER":
            stack.append(next(stack[-1].value, None))
            if stack[-1] is None:
                frame.jump(instruction.argval)
        case "BEFORE_WITH":
            manager = stack.pop()
            stack.append(_context_method(g, manager, "__exit__"))
            stack.append(calls.call(g, _context_method(g, manager, "__enter__"), [], {}))
        case "LOAD_SPECIAL":
            stack.extend([_context_method(g, stack.pop(), instruction.argrepr), None])
        case "WITH_EXCEPT_START":
            leave, exception = next(filter(None, stack[-4::-1])), stack[-1]
            stack.append(calls.call(g, leave, [g.constant(type(exception.value)), exception, g.constant(None)], {}))
        case "RAISE_VARARGS":
            exception = (
                frame.pop(number)[0] if number else frame.handled or g.constant(RuntimeError("nothing to raise"))
            )
            exception = calls.call(g, exception, [], {}) if isinstance(exception.value, type) else exception
            if not isinstance(exception.value, BaseException):
                g.fix(exception)
                g.fail(TypeError("exceptions must derive from BaseException"))
            g.last_raised = g.place
            raise Raised(exception)
        case "RERAISE":
            raise Raised(stack.pop())
        case "PUSH_EXC_INFO":
            stack.insert(-1, frame.handled or g.constant(None))
            frame.handled = stack[-1]
        case "POP_EXCEPT":
            outer = stack.pop()
            frame.handled = None if outer.value is None else outer
        case "CHECK_EXC_MATCH":
            classes = calls.key_of(g, stack.pop())
            stack.append(g.constant(issubclass(g.type_of(stack[-1]), classes)))
        case "INTRINSIC_STOPITERATION_ERROR":
            if isinstance(stack[-1].value, StopIteration):
                stack[-1] = g.constant(RuntimeError("generator raised StopIteration"))
        case _:
            return False
    return True


def _context_method(g: Graph, manager: Node, name: str) -> Node:
    if manager is g.skipped:
        return manager
    return attributes.special(g, manager, name) or g.fail(TypeError("the object is no context manager"))


_GROUPS: tuple[_Group, ...] = (_variables, _expressions, _calls, _control, _collections)
