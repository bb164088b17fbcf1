stencil.dim @Cell horizontal
stencil.program @double(%a: !stencil.field<@Cell, f64>, %b: !stencil.field<@Cell, f64>, %n: index {default = "cells"}) {
  %c0 = arith.constant 0 : index
  %in = stencil.load %a : <@Cell, f64>
  %twice = stencil.apply (%c: @Cell) -> f64 {
    %x = stencil.access %in[%c] : <@Cell, f64>
    %y = arith.addf %x, %x : f64
    stencil.yield %y : f64
  }
  stencil.store %twice into %b [@Cell = %c0 to %n] : <@Cell, f64>
}
