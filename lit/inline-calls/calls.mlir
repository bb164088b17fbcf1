// Calls become the statements of their programs, also in loops and in other callees.
// RUN: stencil-opt %s --stencil-inline-calls | FileCheck %s
// RUN: stencil-opt %s | stencil-opt | FileCheck %s --check-prefix=SAME
// RUN: not stencil-opt %s --stencil-infer-domains 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: stencil-opt %s --stencil-cpu-pipeline -o /dev/null

// SAME: stencil.call @both(%a, %b, %n) : (!stencil.field<@K, f64>, !stencil.field<@K, f64>, index)
// EARLY: error: run --stencil-inline-calls first

stencil.dim @K vertical
!f = !stencil.field<@K, f64>

// CHECK-LABEL: @looped(
// CHECK: stencil.loop
// CHECK: %[[FIRST:.*]] = stencil.load %a
// CHECK-NEXT: stencil.store %[[FIRST]] into %b [@K = %{{.*}} to %n]
// CHECK: %[[SECOND:.*]] = stencil.load %b
// CHECK-NEXT: stencil.store %[[SECOND]] into %a
// CHECK-NEXT: stencil.yield
stencil.program @looped(%a: !f, %b: !f, %n: index) {
  stencil.loop %n times {
    stencil.call @both(%a, %b, %n) : (!f, !f, index)
    stencil.yield
  }
}

stencil.program @both(%x: !f, %y: !f, %count: index) {
  stencil.call @copy(%x, %y, %count) : (!f, !f, index)
  stencil.call @copy(%y, %x, %count) : (!f, !f, index)
}

stencil.program @copy(%from: !f, %to: !f, %stop: index) {
  %c0 = arith.constant 0 : index
  %values = stencil.load %from : !f
  stencil.store %values into %to [@K = %c0 to %stop] : !f
}

// A static parameter is a constant in the callee's statements, and its argument is checked.
// CHECK-LABEL: @checked(
// CHECK: %[[FOUR:.*]] = arith.constant 4 : index
// CHECK-NEXT: %[[IS_FOUR:.*]] = arith.cmpi eq, %n, %[[FOUR]]
// CHECK-NEXT: stencil.check %[[IS_FOUR]], "argument `levels` is static, and the program was compiled for 4"
// CHECK: stencil.store %{{.*}} into %b [@K = %{{.*}} to %[[FOUR]]]
stencil.program @checked(%a: !f, %b: !f, %n: index) {
  stencil.call @fixed(%a, %b, %n) : (!f, !f, index)
}

stencil.program @fixed(%x: !f, %y: !f, %levels: index {static = 4 : index}) {
  stencil.call @copy(%x, %y, %levels) : (!f, !f, index)
}
