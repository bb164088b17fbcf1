// An apply's `placement` overrides the option, and `explain` reports each choice at the apply.
// RUN: stencil-opt %s --split-input-file --verify-diagnostics --stencil-infer-domains \
// RUN:   --stencil-fuse='fusion=materialize explain=true' | FileCheck %s

stencil.dim @K vertical

// CHECK-LABEL: @inlined
// CHECK-NOT: stencil.alloc
stencil.program @inlined(%a: !stencil.field<@K, f64>, %b: !stencil.field<@K, f64>, %lo: index, %hi: index) {
  %in = stencil.load %a : <@K, f64>
  // expected-remark @+1 {{inlined at 2 positions: as asked}}
  %root = stencil.apply (%k: @K) -> f64 attributes {placement = "inline"} {
    %v = stencil.access %in[%k] : <@K, f64>
    %r = math.sqrt %v : f64
    stencil.yield %r : f64
  }
  %step = stencil.apply (%k: @K) -> f64 {
    %down = stencil.shift %k by 1 : <@K>
    %x = stencil.access %root[%down] : <@K, f64>
    %y = stencil.access %root[%k] : <@K, f64>
    %d = arith.subf %x, %y : f64
    stencil.yield %d : f64
  }
  stencil.store %step into %b [@K = %lo to %hi] : <@K, f64>
}

// CHECK-LABEL: @materialized_for_one_reader
// CHECK: stencil.alloc
stencil.program @materialized_for_one_reader(%b: !stencil.field<@K, f64>, %x: f64, %lo: index, %hi: index) {
  // expected-remark @+1 {{materialized, as asked}}
  %flat = stencil.apply (%k: @K) -> f64 attributes {placement = "materialize"} { stencil.yield %x : f64 }
  %moved = stencil.apply (%k: @K) -> f64 {
    %down = stencil.shift %k by 1 : <@K>
    %v = stencil.access %flat[%down] : <@K, f64>
    stencil.yield %v : f64
  }
  stencil.store %moved into %b [@K = %lo to %hi] : <@K, f64>
}

// -----

stencil.program @misspelt(%b: !stencil.field<f64>, %x: f64) {
  // expected-error @+1 {{a placement is "inline", "tile" or "materialize"}}
  %t = stencil.apply () -> f64 attributes {placement = "cache"} { stencil.yield %x : f64 }
  stencil.store %t into %b [] : <f64>
}
