module {
  stencil.dim @K vertical
  stencil.dim @Edge horizontal
  stencil.dim @Cell horizontal
  stencil.dim @C2E local
  stencil.program @divergence(
      %flux: !stencil.field<@Edge x @K, f64>,
      %top: !stencil.field<@Cell x @K, f64>,
      %out: !stencil.field<@Cell x @K, f64>,
      %C2E: !neighbor.table<@Cell x @C2E -> @Edge, 3>) {
    %c1 = arith.constant 1 : index
    %cst = arith.constant 0.000000e+00 : f64
    %start, %stop = stencil.bounds %out[@Cell] : !stencil.field<@Cell x @K, f64>
    %start_0, %stop_1 = stencil.bounds %out[@K] : !stencil.field<@Cell x @K, f64>
    %0 = stencil.load %flux : <@Edge x @K, f64>
    %1 = stencil.load %top : <@Cell x @K, f64>
    %2 = stencil.apply (%arg0: @Cell, %arg1: @C2E, %arg2: @K) -> f64 {
      %6 = neighbor.lookup %C2E[%arg0, %arg1] : <@Cell x @C2E -> @Edge, 3>
      %7 = stencil.access %0[%6, %arg2] : <@Edge x @K, f64>
      stencil.yield %7 : f64
    }
    %3 = stencil.apply (%arg0: @Cell, %arg1: @K) -> f64 {
      %6 = neighbor.reduce (%arg2, %arg3) in %C2E[%arg0] : <@Cell x @C2E -> @Edge, 3> init(%arg4 = %cst) -> f64 {
        %7 = stencil.access %2[%arg0, %arg2, %arg1] : <@Cell x @C2E x @K, f64>
        %8 = arith.addf %arg4, %7 : f64
        neighbor.yield %8 : f64
      }
      stencil.yield %6 : f64
    }
    %4 = stencil.piecewise @K %1 until %c1 else %3 : <@Cell x @K, f64>
    %5 = stencil.scan (%arg0: @Cell, %arg1: @K) forward @K = %start_0 to %stop_1 init(%arg2 = %cst) -> f64 {
      %6 = stencil.access %4[%arg0, %arg1] : <@Cell x @K, f64>
      %7 = arith.addf %arg2, %6 : f64
      stencil.yield %7 : f64
    }
    stencil.store %5 into %out  [@Cell = %start to %stop, @K = %start_0 to %stop_1] : <@Cell x @K, f64>
  }
}
