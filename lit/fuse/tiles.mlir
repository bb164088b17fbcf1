// A tiled apply shares its reader's kernel. A position that the buffer lacks is computed again.
// RUN: stencil-opt %s --stencil-infer-domains --stencil-fuse | FileCheck %s
// RUN: not stencil-opt %s --stencil-infer-domains --stencil-fuse=target=gpu 2>&1 | FileCheck %s --check-prefix=GPU
// GPU: error: only a CPU kernel over the same contiguous columns can keep a temp in tiles

// CHECK: stencil.apply {{.*}}kernel = 0
// CHECK: math.sqrt
// CHECK: stencil.apply {{.*}}kernel = 0
// CHECK: scf.if
// CHECK-NEXT: stencil.access
// CHECK: else
// CHECK: math.sqrt

stencil.dim @Cell horizontal
stencil.dim @K vertical
!field = !stencil.field<@Cell x @K, f64>
!temp = !stencil.temp<@Cell x @K, f64>

stencil.program @tiled(%a: !field {unit = @K}, %b: !field {unit = @K}, %lo: index, %hi: index) {
  %in = stencil.load %a : !field
  %root = stencil.apply (%c: @Cell, %k: @K) -> f64 attributes {placement = "tile"} {
    %v = stencil.access %in[%c, %k] : !temp
    %r = math.sqrt %v : f64
    stencil.yield %r : f64
  }
  %moved = stencil.apply (%c: @Cell, %k: @K) -> f64 {
    %next = stencil.shift %c by 1 : <@Cell>
    %v = stencil.access %root[%next, %k] : !temp
    stencil.yield %v : f64
  }
  stencil.store %moved into %b [@Cell = %lo to %hi, @K = %lo to %hi] : !field
}
