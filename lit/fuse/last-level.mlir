// DEFINE: %{fuse} = stencil-opt %s --stencil-infer-domains --stencil-fuse

// A scan that is read only at its last level keeps just that level.
// RUN: %{fuse} | FileCheck %s
// CHECK: %[[FIRST:[^ ]*]] = arith.maxsi
// CHECK: stencil.alloc [{{.*}}@K = %[[FIRST]] to

// The stage that takes that level does not part the scan from a later stage over levels.
// RUN: %{fuse} --stencil-schedule --stencil-layout --stencil-lower-to-loops | FileCheck %s --check-prefix=LOOPS
// LOOPS-COUNT-1: along = @K
// LOOPS-NOT: along = @K

stencil.dim @Cell horizontal
stencil.dim @K vertical
!field = !stencil.field<@Cell x @K, f64>
!plane = !stencil.field<@Cell, f64>

stencil.program @totals(%a: !field {unit = @Cell}, %surface: !plane {unit = @Cell}, %b: !field {unit = @Cell},
                        %cells: index, %top: index, %bottom: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %last = arith.subi %bottom, %c1 : index
  %below = arith.addi %top, %c1 : index
  %in = stencil.load %a : !field
  %sum:2 = stencil.scan (%c: @Cell, %k: @K) forward @K = %top to %bottom init(%s = %zero, %t = %zero) -> (f64, f64) {
    %x = stencil.access %in[%c, %k] : <@Cell x @K, f64>
    %next = arith.addf %s, %x : f64
    %twice = arith.addf %t, %next : f64
    stencil.yield %next, %twice : f64, f64
  }
  %total = stencil.apply (%c: @Cell) -> f64 {
    %k = stencil.at %last : <@K>
    %x = stencil.access %sum#0[%c, %k] : <@Cell x @K, f64>
    stencil.yield %x : f64
  }
  %above = stencil.apply (%c: @Cell, %k: @K) -> f64 {
    %up = stencil.shift %k by -1 : <@K>
    %x = stencil.access %sum#1[%c, %up] : <@Cell x @K, f64>
    stencil.yield %x : f64
  }
  stencil.store %total into %surface [@Cell = %c0 to %cells] : !plane
  stencil.store %above into %b [@Cell = %c0 to %cells, @K = %below to %bottom] : !field
}
