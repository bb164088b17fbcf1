// RUN: stencil-opt %s --stencil-infer-domains --stencil-lower-reductions --stencil-fuse --stencil-schedule \
// RUN:     --stencil-lower-to-loops --stencil-choose-lanes="vector-bits=512" -o %t
// RUN: stencil-opt %t --stencil-lower-fields | FileCheck %s

// CHECK: llvm.call @stencil_rt_block_size
// CHECK-COUNT-3: llvm.call @stencil_rt_block_jump
// CHECK: stencil.kernel

// The tile is cut into blocks. In each, a first loop finds the neighbours' blocks and keeps an offset for each field.
// CHECK: scf.for %[[BLOCK:.*]] =
// CHECK: scf.for
// CHECK: arith.shrui
// CHECK-COUNT-2: llvm.store {{.*}} : i32, !llvm.ptr
// CHECK: } {stencil.along = @Cell

// The levels divide by nothing, and load a single offset if both fields have the same layout.
// CHECK: scf.for
// CHECK-NOT: arith.shrui
// CHECK: scf.if
// CHECK: llvm.load {{.*}} -> i32
// CHECK-NOT: -> i32
// CHECK: } else {
// CHECK-COUNT-2: llvm.load {{.*}} -> i32
// CHECK-NOT: arith.shrui
// CHECK: arith.muli %[[BLOCK]],
// CHECK: llvm.store {{.*}} : f64, !llvm.ptr
// CHECK: } {stencil.along = @K}
// CHECK-NEXT: }
// CHECK: } {stencil.tiles = @Cell}

stencil.dim @Cell horizontal
stencil.dim @K vertical
stencil.dim @C2C local
!table = !neighbor.table<@Cell x @C2C -> @Cell, 1>
!field = !stencil.field<@Cell x @K, f64>

stencil.program @gather(%C2C: !table,
    %u: !field {unit = @Cell, blocked = @Cell, wide = false},
    %v: !field {unit = @Cell, blocked = @Cell, wide = false},
    %out: !field {unit = @Cell, blocked = @Cell, wide = false}, %cells: index, %levels: index) {
  %c0 = arith.constant 0 : index
  %us = stencil.load %u : <@Cell x @K, f64>
  %vs = stencil.load %v : <@Cell x @K, f64>
  %sums = stencil.apply (%c: @Cell, %k: @K) -> f64 {
    %slot = stencil.at 0 : <@C2C>
    %n = neighbor.lookup %C2C[%c, %slot] : !table
    %a = stencil.access %us[%n, %k] : <@Cell x @K, f64>
    %b = stencil.access %vs[%n, %k] : <@Cell x @K, f64>
    %sum = arith.addf %a, %b : f64
    stencil.yield %sum : f64
  }
  stencil.store %sums into %out [@Cell = %c0 to %cells, @K = %c0 to %levels] : <@Cell x @K, f64>
}
