// RUN: stencil-opt %s --stencil-sink | FileCheck %s

stencil.dim @K vertical
!field = !stencil.field<@K, f64>

// CHECK-LABEL: @a_costly_side_becomes_a_branch
// CHECK: scf.if %wet
// CHECK-NEXT: stencil.read
// CHECK-NEXT: stencil.math powf
stencil.program @a_costly_side_becomes_a_branch(%a: !field, %wet: i1, %x: f64, %k: index) {
  stencil.kernel [] tile [] {
    %q = stencil.read %a[%k] : !field
    %rate = stencil.math powf %q, %x : f64
    %v = arith.select %wet, %rate, %x : f64
    stencil.write %v into %a[%k] : !field
  }
}

// CHECK-LABEL: @a_cheap_side_stays
// CHECK-NOT: scf.if
// CHECK: arith.select
stencil.program @a_cheap_side_stays(%a: !field, %wet: i1, %x: f64, %k: index) {
  stencil.kernel [] tile [] {
    %twice = arith.addf %x, %x : f64
    %v = arith.select %wet, %twice, %x : f64
    stencil.write %v into %a[%k] : !field
  }
}

// CHECK-LABEL: @a_read_does_not_pass_a_write
// CHECK: stencil.read %a
// CHECK-NEXT: stencil.write %x into %a
stencil.program @a_read_does_not_pass_a_write(%a: !field, %b: !field, %wet: i1, %x: f64, %k: index) {
  stencil.kernel [] tile [] {
    %old = stencil.read %a[%k] : !field
    stencil.write %x into %a[%k] : !field
    scf.if %wet {
      stencil.write %old into %b[%k] : !field
    }
  }
}
