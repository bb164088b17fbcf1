// RUN: stencil-opt %s --stencil-cpu-pipeline=explain=true 2> %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=WHY < %t
// CHECK-NOT: vector<

stencil.dim @K vertical

stencil.program @triangle(%a: !stencil.field<@K, f64> {unit = @K}, %x: f64, %lo: index, %hi: index) {
  %c1 = arith.constant 1 : index
  %t = stencil.apply (%k: @K) -> f64 {
    %level = stencil.index %k : <@K>
    // WHY: varying-loop.mlir:[[@LINE+1]]:10: remark: its length varies, so the loop around it stays scalar
    %r = scf.for %i = %lo to %level step %c1 iter_args(%sum = %x) -> f64 {
      %next = arith.addf %sum, %x : f64
      scf.yield %next : f64
    }
    stencil.yield %r : f64
  }
  stencil.store %t into %a [@K = %lo to %hi] : <@K, f64>
}
