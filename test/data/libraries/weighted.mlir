// A weighted sum over the neighbours of each cell, for all the positions that `out` has. Its fields have every kind of
// dimension that ICON's blocked arrays do.

stencil.dim @Cell horizontal
stencil.dim @K vertical
stencil.dim @C2C local
stencil.dim @Tracer data
!C2C = !neighbor.table<@Cell x @C2C -> @Cell, 3, skip>
!tracers = !stencil.field<@Cell x @K x @Tracer, f64>

stencil.program @weighted(%C2C: !C2C, %q: !tracers, %weight: !stencil.field<@Cell x @C2C, f64>,
    %lift: !stencil.field<@Cell x @C2C x @K, f64>, %rho: !stencil.field<@Cell x @K, f64>,
    %area: !stencil.field<@Cell, f64>, %out: !tracers) {
  %qs = stencil.load %q : <@Cell x @K x @Tracer, f64>
  %weights = stencil.load %weight : <@Cell x @C2C, f64>
  %lifts = stencil.load %lift : <@Cell x @C2C x @K, f64>
  %rhos = stencil.load %rho : <@Cell x @K, f64>
  %areas = stencil.load %area : <@Cell, f64>
  %result = stencil.apply (%c: @Cell, %k: @K, %t: @Tracer) -> f64 {
    %own = stencil.access %areas[%c] : <@Cell, f64>
    %sum = neighbor.reduce (%slot, %n) in %C2C[%c] : !C2C init(%partial = %own) -> f64 {
      %value = stencil.access %qs[%n, %k, %t] : <@Cell x @K x @Tracer, f64>
      %density = stencil.access %rhos[%n, %k] : <@Cell x @K, f64>
      %factor = stencil.access %weights[%c, %slot] : <@Cell x @C2C, f64>
      %addend = stencil.access %lifts[%c, %slot, %k] : <@Cell x @C2C x @K, f64>
      %mass = arith.mulf %value, %density : f64
      %scaled = arith.mulf %mass, %factor : f64
      %term = arith.addf %scaled, %addend : f64
      %next = arith.addf %partial, %term : f64
      neighbor.yield %next : f64
    }
    stencil.yield %sum : f64
  }
  %first, %cells = stencil.bounds %out[@Cell] : !tracers
  %top, %levels = stencil.bounds %out[@K] : !tracers
  %vapour, %tracers = stencil.bounds %out[@Tracer] : !tracers
  stencil.store %result into %out [@Cell = %first to %cells, @K = %top to %levels, @Tracer = %vapour to %tracers]
      : <@Cell x @K x @Tracer, f64>
}
