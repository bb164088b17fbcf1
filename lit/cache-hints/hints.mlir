// RUN: stencil-opt %s --stencil-infer-domains --stencil-fuse --stencil-schedule --stencil-lower-to-loops -o %t
// RUN: stencil-opt %t --stencil-cache-hints='stream=true prefetch=512' | FileCheck %s
// RUN: stencil-opt %t --stencil-cache-hints='stream=false prefetch=0' | FileCheck %s --check-prefix=NONE
// NONE-NOT: {{[{](stream|prefetch)}}

stencil.dim @Cell horizontal
stencil.dim @K vertical
!field = !stencil.field<@Cell x @K, f64>

// CHECK-LABEL: @an_output_is_written_past_the_caches
// CHECK: stencil.read %a{{.*}} {prefetch = 512 : i64}
// CHECK: stencil.write {{.*}} {stream}
stencil.program @an_output_is_written_past_the_caches(
    %a: !field {unit = @K}, %b: !field {unit = @K}, %cells: index, %levels: index) {
  %c0 = arith.constant 0 : index
  %in = stencil.load %a : !field
  stencil.store %in into %b [@Cell = %c0 to %cells, @K = %c0 to %levels] : !field
}

// CHECK-LABEL: @an_update_is_not
// CHECK-NOT: {stream}
stencil.program @an_update_is_not(%a: !field {unit = @K}, %lo: index, %hi: index) {
  %in = stencil.load %a : !field
  stencil.store %in into %a [@Cell = %lo to %hi, @K = %lo to %hi] : !field
}
