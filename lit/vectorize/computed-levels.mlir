// A read across columns at a level from data is two masked loads of rows, unless the lanes ask for more levels.
// RUN: stencil-opt %s --stencil-cpu-pipeline='vector-bits=512 masks=true' | FileCheck %s
// CHECK-COUNT-2: llvm.intr.vector.reduce.smin
// CHECK-COUNT-2: llvm.intr.masked.load

// The row that is a few levels further on is prefetched.
// RUN: stencil-opt %s --stencil-infer-domains --stencil-fuse --stencil-schedule=order=J,K,I --stencil-lower-to-loops \
// RUN:   --stencil-prefetch-rows | FileCheck %s --check-prefix=AHEAD
// AHEAD: stencil.prefetch %a[

stencil.dim @I horizontal
stencil.dim @J horizontal
stencil.dim @K vertical
!field = !stencil.field<@I x @J x @K, f64>
!levels = !stencil.field<@I x @J x @K, i64>

stencil.program @remap(%a: !field {unit = @I}, %from: !levels {unit = @I}, %b: !field {unit = @I}, %lo: index, %hi: index) {
  %in = stencil.load %a : !field
  %levels = stencil.load %from : !levels
  %picked = stencil.apply (%i: @I, %j: @J, %k: @K) -> f64 {
    %level = stencil.access %levels[%i, %j, %k] : <@I x @J x @K, i64>
    %index = arith.index_cast %level : i64 to index
    %source = stencil.at %index in %lo to %hi : <@K>
    %x = stencil.access %in[%i, %j, %source] : <@I x @J x @K, f64>
    stencil.yield %x : f64
  }
  stencil.store %picked into %b [@I = %lo to %hi, @J = %lo to %hi, @K = %lo to %hi] : !field
}
