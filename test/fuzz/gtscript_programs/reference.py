"""The backend `reference`, which shows whether `debug` is a valid oracle for a program.

It is `debug` without the liberties that could change a result. It finishes each statement before the next, rounds each
value to its GTIR type, refuses indices that wrap around, and starts temporaries at a conspicuous value.
"""

from typing import Any

import numpy as np
from gt4py.cartesian import backend, utils
from gt4py.cartesian.backend.debug_backend import DebugBackend
from gt4py.cartesian.gtc import common, oir
from gt4py.cartesian.gtc.debug.debug_codegen import DebugCodeGen
from gt4py.cartesian.gtc.gtir_to_oir import GTIRToOIR


class Field(utils.Field):
    @classmethod
    def empty(cls, shape: tuple[int, ...], dtype: Any, *placement: Any) -> "Field":
        return cls(np.full(shape, 77, dtype), *placement)

    def shim_key(self, key: Any) -> Any:
        indices = super().shim_key(key)
        if any(not isinstance(index, slice) and index < 0 for index in indices):
            raise IndexError(f"the index {indices} is negative")
        return indices


class CodeGenerator(DebugCodeGen):
    def generate_imports(self) -> None:
        super().generate_imports()
        self.body.append(f"from {__name__} import Field")

    def visit(self, node: Any, **context: Any) -> Any:
        text = super().visit(node, **context)
        is_value = isinstance(node, oir.Expr) and not context.get("is_write_access")
        return f"{super().visit(node.dtype)}({text})" if is_value else text

    def generate_stencil_code(self, stencil: Any, extents: Any, symtable: Any) -> None:
        for loop in stencil.vertical_loops:
            (section,) = loop.sections
            statements = section.horizontal_executions
            # A bound may be a field, so every column looks for the level in its own interval.
            bounds = self.visit(section.interval, var="k", direction=common.LoopOrder.FORWARD, symtable=symtable)
            levels = "reversed(range(k_size))" if loop.loop_order == common.LoopOrder.BACKWARD else "range(k_size)"
            is_parallel = loop.loop_order == common.LoopOrder.PARALLEL
            for group in [[statement] for statement in statements] if is_parallel else [statements]:
                self.body.append(f"for k in {levels}:")
                with self.body.indented():
                    for statement in group:
                        with self.generate_ij_loop(extents, statement):
                            self.body.append(f"if k not in range({bounds}): continue")
                            self.visit(statement, symtable=symtable)


@backend.register
class ReferenceBackend(DebugBackend):
    name = "reference"

    def _generate_computation(self) -> dict[str, Any]:
        caching = self.builder.caching
        source = CodeGenerator().visit(GTIRToOIR().visit(self.builder.gtir))
        return {f"{caching.module_prefix}computation{caching.module_postfix}.py": source}
