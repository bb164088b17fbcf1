// Doubles a field, unless any of its elements exceeds `limit`.
stencil.dim @Cell horizontal
!field = !stencil.field<@Cell, f64>

stencil.program @double(%q: !field, %limit: f64, %first: index {default = 0}, %cells: index {default = "cells"}) {
  %old = stencil.load %q : !field
  %peak = stencil.reduce max %old [@Cell = %first to %cells] : <@Cell, f64> -> f64
  %holds = arith.cmpf ole, %peak, %limit : f64
  stencil.check %holds, "`q` exceeds the limit"
  %new = stencil.apply (%c: @Cell) -> f64 {
    %value = stencil.access %old[%c] : <@Cell, f64>
    %twice = arith.addf %value, %value : f64
    stencil.yield %twice : f64
  }
  stencil.store %new into %q [@Cell = %first to %cells] : !field
}
