// The verifier refuses calls that cannot be inlined.
// RUN: stencil-opt %s --split-input-file --verify-diagnostics

stencil.dim @K vertical
stencil.program @p(%x: f64) {
  // expected-error @below {{there is no program @K}}
  stencil.call @K(%x) : (f64)
}

// -----

stencil.program @callee(%x: f64) {}
stencil.program @p(%x: f32) {
  // expected-error @below {{the arguments of @callee must be (f64), not (f32)}}
  stencil.call @callee(%x) : (f32)
}

// -----

stencil.program @p(%x: f64) {
  // expected-error @below {{@p calls itself, directly or through others}}
  stencil.call @p(%x) : (f64)
}

// -----

stencil.dim @K vertical
stencil.program @callee(%x: f64) {}
stencil.program @p(%x: f64) {
  %t = stencil.apply (%k: @K) -> f64 {
    // expected-error @below {{`stencil.call` must be at the top level of its program}}
    stencil.call @callee(%x) : (f64)
    stencil.yield %x : f64
  }
}

// -----

stencil.program @callee(%holds: i1) {
  stencil.check %holds, "it must hold"
}
stencil.program @p(%holds: i1, %n: index) {
  stencil.loop %n times {
    // expected-error @below {{so it cannot be called inside a `stencil.loop`}}
    stencil.call @callee(%holds) : (i1)
    stencil.yield
  }
}

// -----

stencil.program @callee(%x: f64) attributes {stencil.unaliased} {}
stencil.program @p(%x: f64) {
  // expected-error @below {{@callee is `stencil.unaliased`, so its caller must be too}}
  stencil.call @callee(%x) : (f64)
}

// -----

!f = !stencil.field<f64>
stencil.program @callee(%from: !f, %to: !f) attributes {stencil.unaliased} {
  %t = stencil.load %from : !f
  stencil.store %t into %to [] : !f
}
stencil.program @p(%f: !f) attributes {stencil.unaliased} {
  // expected-error @below {{a field that it writes may be passed only once}}
  stencil.call @callee(%f, %f) : (!f, !f)
}
