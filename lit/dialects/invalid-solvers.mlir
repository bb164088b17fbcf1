// The verifier refuses invalid reductions and loops, and invalid uses of their results.
// RUN: stencil-opt %s --split-input-file --verify-diagnostics

// -----

stencil.dim @K vertical
stencil.program @p(%f: !stencil.field<@K, f64>, %n: index, %flag: i1) {
  %t = stencil.load %f : <@K, f64>
  // expected-error @below {{a reduction is one of sum, min, max, any, all, argmin, argmax}}
  %r = stencil.reduce product %t [@K = %n to %n] : <@K, f64> -> f64
}

// -----

stencil.dim @K vertical
stencil.program @p(%f: !stencil.field<@K, f64>, %n: index, %flag: i1) {
  %t = stencil.load %f : <@K, f64>
  // expected-error @below {{`any` takes i1, not f64}}
  %r = stencil.reduce any %t [@K = %n to %n] : <@K, f64> -> f64
}

// -----

stencil.dim @K vertical
stencil.program @p(%f: !stencil.field<@K, f64>, %n: index, %flag: i1) {
  %t = stencil.load %f : <@K, f64>
  // expected-error @below {{the results must be (f64, i64), not (f64)}}
  %r = stencil.reduce argmin %t [@K = %n to %n] : <@K, f64> -> f64
}

// -----

stencil.dim @K vertical
stencil.program @p(%f: !stencil.field<@K, f64>, %n: index, %flag: i1) {
  %t = stencil.load %f : <@K, f64>
  // expected-error @below {{the results must be (!stencil.temp<@K, f64>), not (f64)}}
  %r = stencil.reduce sum %t [] : <@K, f64> -> f64
}

// -----

stencil.dim @K vertical
stencil.program @p(%f: !stencil.field<@K, f64>, %n: index, %flag: i1) {
  %t = stencil.load %f : <@K, f64>
  %r = stencil.apply () -> f64 {
    // expected-error @below {{`stencil.reduce` must be at the top level}}
    %s = stencil.reduce sum %t [@K = %n to %n] : <@K, f64> -> f64
    stencil.yield %s : f64
  }
}

// -----

stencil.dim @K vertical
stencil.program @p(%f: !stencil.field<@K, f64>, %n: index, %flag: i1) {
  %t = stencil.load %f : <@K, f64>
  // expected-error @below {{a loop can carry only numbers and temps}}
  %r = stencil.loop %n times init(%g = %f) -> !stencil.field<@K, f64> {
    stencil.yield %g : !stencil.field<@K, f64>
  }
}

// -----

stencil.dim @K vertical
stencil.program @p(%f: !stencil.field<@K, f64>, %n: index, %flag: i1) {
  %t = stencil.load %f : <@K, f64>
  // expected-error @below {{the condition must be one of the values that the loop carries}}
  stencil.loop %n times while %flag {
    stencil.yield
  }
}

// -----

stencil.dim @K vertical
stencil.program @p(%f: !stencil.field<@K, f64>, %n: index, %flag: i1) {
  %t = stencil.load %f : <@K, f64>
  // expected-error @below {{condition must be an i1 that it carries}}
  %r = stencil.loop %n times init(%i = %n) -> index while %i {
    stencil.yield %i : index
  }
}

// -----

stencil.dim @K vertical
stencil.program @p(%f: !stencil.field<@K, f64>, %n: index, %flag: i1) {
  %t = stencil.load %f : <@K, f64>
  stencil.loop %n times {
    // expected-error @below {{`stencil.check` cannot be inside a `stencil.loop`}}
    stencil.check %flag, "no"
    stencil.yield
  }
}

// -----

stencil.dim @K vertical
stencil.program @p(%f: !stencil.field<@K, f64>, %n: index, %flag: i1) {
  %t = stencil.load %f : <@K, f64>
  %r = stencil.loop %n times init(%i = %n) -> index {
    %moved = stencil.apply (%k: @K) -> i1 {
      // expected-error @below {{`stencil.shift` needs its operands before any kernel runs}}
      %there = stencil.shift %k by %i : <@K>
      stencil.yield %flag : i1
    }
    stencil.yield %i : index
  }
}

// -----

stencil.dim @K vertical
stencil.program @p(%f: !stencil.field<@K, f64>, %n: index, %flag: i1) {
  %t = stencil.load %f : <@K, f64>
  %r = stencil.loop %n times init(%i = %n) -> index {
    stencil.yield %i : index
  }
  // expected-error @below {{`stencil.loop` needs its operands before any kernel runs}}
  stencil.loop %r times {
    stencil.yield
  }
}
