// A check of a reduction becomes a kernel that finds the first failed check, and a report ahead of the stores.
// RUN: stencil-opt %s --stencil-flatten | stencil-opt | FileCheck %s
// CHECK-NOT: stencil.check
// CHECK: stencil.report {{.*}}"a value is negative"
// CHECK-NOT: stencil.check
// CHECK: stencil.store {{.*}} into %b

// After a store, the report says that outputs may have been written.
// RUN: sed 's|// STORE||' %s | stencil-opt --stencil-flatten | FileCheck %s --check-prefix=LATE
// LATE: stencil.store {{.*}} into %b
// LATE: stencil.report {{.*}}after_stores

stencil.dim @Cell horizontal
!field = !stencil.field<@Cell, f64>

stencil.program @copy(%a: !field, %b: !field, %lo: index, %hi: index) {
  %in = stencil.load %a : !field
  %least = stencil.reduce min %in [@Cell = %lo to %hi] : <@Cell, f64> -> f64
  %zero = arith.constant 0.0 : f64
  %holds = arith.cmpf oge, %least, %zero : f64
  // STORE stencil.store %in into %b [@Cell = %lo to %hi] : !field
  stencil.check %holds, "a value is negative"
  stencil.store %in into %b [@Cell = %lo to %hi] : !field
}
