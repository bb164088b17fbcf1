// Where all bounds are constants, only reads that leave a field are guarded, and a temp that stands for a store is
// checked in its own right.
// RUN: stencil-opt %s --stencil-guard-reads | FileCheck %s

stencil.dim @K vertical
!f = !stencil.field<@K, f64>
!t = !stencil.temp<@K, f64>

// The read stays inside `x`, so nothing is checked.
// CHECK-LABEL: @inside(
// CHECK-NOT: stencil.report
stencil.program @inside(%x: !f {guarded = [@K], within = array<i64: 0, 9>}, %out: !f, %c: i1, %y: f64) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %xs = stencil.load %x : !f
  %below = stencil.apply (%k: @K) -> f64 {
    %next = stencil.shift %k by 1 : <@K>
    %value = stencil.access %xs[%next] : !t
    %chosen = arith.select %c, %value, %y : f64
    stencil.yield %chosen : f64
  }
  stencil.store %below into %out [@K = %c0 to %c8] : !f
}

// The check ends at the copy, so it does not compute the square root that decides the later choice.
// CHECK-LABEL: @stored(
// CHECK-NOT: stencil.bounds
// CHECK-NOT: math.sqrt
// CHECK: stencil.report
// CHECK-NOT: stencil.stored
// CHECK: math.sqrt
stencil.program @stored(%x: !f {guarded = [@K], within = array<i64: 0, 8>}, %out: !f, %c: i1, %y: f64) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %xs = stencil.load %x : !f
  %below = stencil.apply (%k: @K) -> f64 {
    %next = stencil.shift %k by 1 : <@K>
    %value = stencil.access %xs[%next] : !t
    %chosen = arith.select %c, %value, %y : f64
    stencil.yield %chosen : f64
  }
  %copy = stencil.apply (%k: @K) -> f64 attributes {stencil.stored} {
    %value = stencil.access %below[%k] : !t
    stencil.yield %value : f64
  }
  %limited = stencil.apply (%k: @K) -> f64 {
    %value = stencil.access %copy[%k] : !t
    %root = math.sqrt %value : f64
    %is_small = arith.cmpf olt, %root, %y : f64
    %chosen = arith.select %is_small, %value, %y : f64
    stencil.yield %chosen : f64
  }
  stencil.store %limited into %out [@K = %c0 to %c8] : !f
}
