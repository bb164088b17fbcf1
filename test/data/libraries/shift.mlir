// out(i, k) = scale * a(i - 1, k) + a(i + 1, k), over a box.
stencil.dim @I horizontal
stencil.dim @K vertical

stencil.program @shift(%a: !stencil.field<@I x @K, f64>, %out: !stencil.field<@I x @K, f64>, %scale: f32,
                       %i_start: index, %i_end: index, %k_start: index, %k_end: index) {
  %factor = arith.extf %scale : f32 to f64
  %values = stencil.load %a : <@I x @K, f64>
  %sum = stencil.apply (%i: @I, %k: @K) -> f64 {
    %left = stencil.shift %i by -1 : <@I>
    %right = stencil.shift %i by 1 : <@I>
    %x = stencil.access %values[%left, %k] : <@I x @K, f64>
    %y = stencil.access %values[%right, %k] : <@I x @K, f64>
    %scaled = arith.mulf %factor, %x : f64
    %value = arith.addf %scaled, %y : f64
    stencil.yield %value : f64
  }
  stencil.store %sum into %out [@I = %i_start to %i_end, @K = %k_start to %k_end] : <@I x @K, f64>
}
