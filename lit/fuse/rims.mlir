// Two opposite corners get a kernel each, since one kernel would visit all that lies between them.
// RUN: stencil-opt %s --stencil-infer-domains --stencil-fuse | FileCheck %s
// CHECK-DAG: kernel = 0
// CHECK-DAG: kernel = 1

stencil.dim @I horizontal
stencil.dim @J horizontal
!field = !stencil.field<@I x @J, f64>

stencil.program @corners(%a: !field, %b: !field, %c: !field, %n: index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %far = arith.subi %n, %c2 : index
  %in = stencil.load %a : !field
  stencil.store %in into %b [@I = %c0 to %c2, @J = %c0 to %c2] : !field
  stencil.store %in into %c [@I = %far to %n, @J = %far to %n] : !field
}
