// out(i, k) = a(i + step, k + 1) where mask(i, k), and else -1. The read may lie outside `a` where the mask is false.
stencil.dim @I horizontal
stencil.dim @K vertical

stencil.program @below(%a: !stencil.field<@I x @K, f64>, %mask: !stencil.field<@I x @K, i32>,
                       %out: !stencil.field<@I x @K, f64>, %step: index {default = 0},
                       %columns: index {default = "I"}, %levels: index {default = "levels"}) {
  %c0 = arith.constant 0 : index
  %no = arith.constant 0 : i32
  %none = arith.constant -1.0 : f64
  %values = stencil.load %a : <@I x @K, f64>
  %flags = stencil.load %mask : <@I x @K, i32>
  %chosen = stencil.apply (%i: @I, %k: @K) -> f64 {
    %beside = stencil.shift %i by %step : <@I>
    %next = stencil.shift %k by 1 : <@K>
    %x = stencil.access %values[%beside, %next] : <@I x @K, f64>
    %flag = stencil.access %flags[%i, %k] : <@I x @K, i32>
    %wanted = arith.cmpi ne, %flag, %no : i32
    %value = arith.select %wanted, %x, %none : f64
    stencil.yield %value : f64
  }
  stencil.store %chosen into %out [@I = %c0 to %columns, @K = %c0 to %levels] : <@I x @K, f64>
}
