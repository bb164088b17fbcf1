// A branch can be all that keeps a divisor from being zero, so no pass may move the division out of it.
// RUN: stencil-run %s --grid R2B1 --levels 9 --verify --set divisor=0
// RUN: stencil-run %s --grid R2B1 --levels 9 --verify --set divisor=3

stencil.dim @Cell horizontal
stencil.dim @K vertical
!field = !stencil.field<@Cell x @K, i32>

stencil.program @guarded(%a: !field, %per_cell: !stencil.field<@Cell, i32>, %divisor: i32, %m: i32 {default = 40},
    %cells: index {default = "cells"}, %levels: index {default = "levels"}) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %in = stencil.load %a : !field
  %column = stencil.load %per_cell : <@Cell, i32>
  %t = stencil.apply (%c: @Cell, %k: @K) -> i32 {
    %v = stencil.access %in[%c, %k] : <@Cell x @K, i32>
    %w = stencil.access %column[%c] : <@Cell, i32>
    %is_zero = arith.cmpi eq, %divisor, %zero : i32
    %r = scf.if %is_zero -> i32 {
      scf.yield %v : i32
    } else {
      %uniform = arith.divui %m, %divisor : i32
      %level_independent = arith.remui %w, %divisor : i32
      %both = arith.addi %uniform, %level_independent : i32
      %sum = arith.addi %both, %v : i32
      scf.yield %sum : i32
    }
    stencil.yield %r : i32
  }
  stencil.store %t into %a [@Cell = %c0 to %cells, @K = %c0 to %levels] : !field
}
