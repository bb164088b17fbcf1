// RUN: stencil-opt %s --stencil-split-interior='vector-bits=256 masks=false' | FileCheck %s --check-prefix=SPLIT
// RUN: stencil-opt %s --stencil-split-interior='vector-bits=512 masks=true' | FileCheck %s --check-prefix=MASKS

// The ends share one general body. The interior has no condition, and holds whole vectors.
// SPLIT: arith.select %{{.*}}, %top, %rest
// SPLIT: } {vector = 4 : i64}
// SPLIT: scf.for %[[K:.*]] = %c4 to
// SPLIT-NEXT: stencil.write %rest into %out[%[[K]]]
// SPLIT-NEXT: } {vector = 4 : i64, whole = 4 : i64}

// MASKS: scf.for
// MASKS-NOT: scf.for
// MASKS: } {along = @K, vector = 8 : i64}
// MASKS-NOT: scf.for

stencil.dim @K vertical

stencil.program @top_level(%out: !stencil.field<@K, f64>, %top: f64, %rest: f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c81 = arith.constant 81 : index
  stencil.kernel [] tile [] {
    scf.for %k = %c0 to %c81 step %c1 {
      %is_top = arith.cmpi slt, %k, %c1 : index
      %v = arith.select %is_top, %top, %rest : f64
      stencil.write %v into %out[%k] : <@K, f64>
    } {along = @K, vector}
  }
}
