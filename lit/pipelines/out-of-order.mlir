// A pass that is run too early names the one that must come first.
// RUN: not stencil-opt %examples/diffusion_w.mlir --stencil-fuse 2>&1 | FileCheck %s -DPASS=infer-domains
// RUN: not stencil-opt %s --stencil-schedule 2>&1 | FileCheck %s -DPASS=fuse
// RUN: not stencil-opt %s --stencil-layout 2>&1 | FileCheck %s -DPASS=fuse
// RUN: not stencil-opt %s --stencil-lower-to-loops 2>&1 | FileCheck %s -DPASS=fuse
// RUN: not stencil-opt %s --stencil-infer-domains --stencil-fuse --stencil-lower-to-loops 2>&1 \
// RUN:   | FileCheck %s -DPASS=schedule
// RUN: not stencil-opt %s --stencil-lower-fields 2>&1 | FileCheck %s -DPASS=lower-to-loops
// RUN: not stencil-opt %s --stencil-vectorize 2>&1 | FileCheck %s -DPASS=lower-fields
// RUN: not stencil-opt %s --stencil-outline-cpu 2>&1 | FileCheck %s -DPASS=lower-fields
// RUN: not stencil-opt %s --stencil-outline-gpu 2>&1 | FileCheck %s -DPASS=lower-fields
// CHECK: .mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}; run --stencil-[[PASS]] first

// RUN: not stencil-opt %s --stencil-infer-domains --stencil-cpu-pipeline 2>&1 | FileCheck %s --check-prefix=AGAIN
// AGAIN: error: `stencil.require` is made by passes

stencil.dim @K vertical

stencil.program @copy(%a: !stencil.field<@K, f64>, %b: !stencil.field<@K, f64>, %lo: index, %hi: index) {
  %in = stencil.load %a : <@K, f64>
  stencil.store %in into %b [@K = %lo to %hi] : <@K, f64>
}
