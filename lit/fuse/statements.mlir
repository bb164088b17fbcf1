// The stores of one statement stay in one kernel if they share an input, although a later statement needs only one of
// them in other columns.
// RUN: stencil-opt %s --stencil-infer-domains --stencil-fuse | FileCheck %s
// RUN: stencil-opt %s --stencil-infer-domains --stencil-fuse=stores=2 | FileCheck %s --check-prefix=BATCH

stencil.dim @I horizontal
stencil.dim @K vertical
!f = !stencil.field<@I x @K, f64>
!t = !stencil.temp<@I x @K, f64>

// CHECK-LABEL: @linked(
// CHECK: kernel = 0
// CHECK-DAG: into %near
// CHECK-DAG: into %far
// CHECK: kernel = 1
// CHECK-NOT: into %near
// CHECK: into %apart
// CHECK: into %out
stencil.program @linked(%x: !f, %y: !f, %near: !f, %far: !f, %apart: !f, %out: !f, %m: index, %n: index) {
  %xs = stencil.load %x : !f
  %ys = stencil.load %y : !f
  stencil.store %xs into %near [@I = %m to %n, @K = %m to %n] : !f
  stencil.store %xs into %far [@I = %m to %n, @K = %m to %n] : !f
  stencil.store %ys into %apart [@I = %m to %n, @K = %m to %n] : !f
  %stored = stencil.load %far : !f
  %moved = stencil.apply (%i: @I, %k: @K) -> f64 {
    %next = stencil.shift %i by 1 : <@I>
    %value = stencil.access %stored[%next, %k] : !t
    stencil.yield %value : f64
  }
  stencil.store %moved into %out [@I = %m to %n, @K = %m to %n] : !f
}

// A full batch of stores ends between statements, and not within one.
// BATCH-LABEL: @batched(
// BATCH: kernel = 0
// BATCH: into %a
// BATCH-NEXT: into %b
// BATCH: kernel = 1
// BATCH: into %c
stencil.program @batched(%x: !f, %y: !f, %z: !f, %a: !f, %b: !f, %c: !f, %m: index, %n: index) {
  %xs = stencil.load %x : !f
  %ys = stencil.load %y : !f
  stencil.store %xs into %a [@I = %m to %n, @K = %m to %n] : !f
  stencil.store %ys into %b [@I = %m to %n, @K = %m to %n] : !f
  %zs = stencil.load %z : !f
  stencil.store %zs into %c [@I = %m to %n, @K = %m to %n] : !f
}
