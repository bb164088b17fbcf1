module {
  stencil.dim @Cell horizontal
  stencil.dim @K vertical
  stencil.dim @C2E2CO local
  stencil.program @apply_diffusion_to_w_and_compute_horizontal_gradients_for_turbulence(
      %C2E2CO: !neighbor.table<@Cell x @C2E2CO -> @Cell, 4, skip>,
      %area: !stencil.field<@Cell, f64>,
      %geofac_n2s: !stencil.field<@Cell x @C2E2CO, f64>,
      %geofac_grg_x: !stencil.field<@Cell x @C2E2CO, f64>,
      %geofac_grg_y: !stencil.field<@Cell x @C2E2CO, f64>,
      %w_old: !stencil.field<@Cell x @K, f64>,
      %w: !stencil.field<@Cell x @K, f64>,
      %type_shear: i32 {default = 2 : i64},
      %dwdx: !stencil.field<@Cell x @K, f64>,
      %dwdy: !stencil.field<@Cell x @K, f64>,
      %diff_multfac_w: f64 {default = 2.000000e-02 : f64},
      %diff_multfac_n2w: !stencil.field<@K, f64>,
      %nrdmax: index {default = 5 : i64},
      %interior_idx: index {default = "cell.start.interior"},
      %halo_idx: index {default = "cell.end.local"},
      %horizontal_start: index {default = "cell.start.nudging"},
      %horizontal_end: index {default = "cell.end.halo"},
      %vertical_start: index {default = 0 : i64},
      %vertical_end: index {default = "levels"}) {
    %cst = arith.constant 0.000000e+00 : f64
    %c1 = arith.constant 1 : index
    %0 = stencil.load %area : <@Cell, f64>
    %1 = stencil.load %geofac_n2s : <@Cell x @C2E2CO, f64>
    %2 = stencil.load %geofac_grg_x : <@Cell x @C2E2CO, f64>
    %3 = stencil.load %geofac_grg_y : <@Cell x @C2E2CO, f64>
    %4 = stencil.load %w_old : <@Cell x @K, f64>
    %5 = stencil.load %dwdx : <@Cell x @K, f64>
    %6 = stencil.load %dwdy : <@Cell x @K, f64>
    %7 = stencil.load %diff_multfac_n2w : <@K, f64>
    %8:2 = stencil.apply (%arg0: @Cell, %arg1: @K) -> (f64, f64) {
      %19:2 = neighbor.reduce (%arg2, %arg3) in %C2E2CO[%arg0] : <@Cell x @C2E2CO -> @Cell, 4, skip> init(%arg4 = %cst, %arg5 = %cst) -> (f64, f64) {
        %20 = stencil.access %4[%arg3, %arg1] : <@Cell x @K, f64>
        %21 = stencil.access %2[%arg0, %arg2] : <@Cell x @C2E2CO, f64>
        %22 = stencil.access %3[%arg0, %arg2] : <@Cell x @C2E2CO, f64>
        %23 = arith.mulf %20, %21 : f64
        %24 = arith.mulf %20, %22 : f64
        %25 = arith.addf %arg4, %23 : f64
        %26 = arith.addf %arg5, %24 : f64
        neighbor.yield %25, %26 : f64, f64
      }
      stencil.yield %19#0, %19#1 : f64, f64
    }
    %c2_i32 = arith.constant 2 : i32
    %9 = arith.cmpi eq, %type_shear, %c2_i32 : i32
    %10 = stencil.piecewise @K %5 until %c1 else %8#0 : <@Cell x @K, f64>
    %11 = stencil.piecewise @K %6 until %c1 else %8#1 : <@Cell x @K, f64>
    %12 = arith.select %9, %10, %5 : !stencil.temp<@Cell x @K, f64>
    %13 = arith.select %9, %11, %6 : !stencil.temp<@Cell x @K, f64>
    %14 = stencil.apply (%arg0: @Cell, %arg1: @K) -> f64 {
      %19 = neighbor.reduce (%arg2, %arg3) in %C2E2CO[%arg0] : <@Cell x @C2E2CO -> @Cell, 4, skip> init(%arg4 = %cst) -> f64 {
        %20 = stencil.access %4[%arg3, %arg1] : <@Cell x @K, f64>
        %21 = stencil.access %1[%arg0, %arg2] : <@Cell x @C2E2CO, f64>
        %22 = arith.mulf %20, %21 : f64
        %23 = arith.addf %arg4, %22 : f64
        neighbor.yield %23 : f64
      }
      stencil.yield %19 : f64
    }
    %15 = stencil.apply (%arg0: @Cell, %arg1: @K) -> f64 {
      %19 = neighbor.reduce (%arg2, %arg3) in %C2E2CO[%arg0] : <@Cell x @C2E2CO -> @Cell, 4, skip> init(%arg4 = %cst) -> f64 {
        %26 = stencil.access %14[%arg3, %arg1] : <@Cell x @K, f64>
        %27 = stencil.access %1[%arg0, %arg2] : <@Cell x @C2E2CO, f64>
        %28 = arith.mulf %26, %27 : f64
        %29 = arith.addf %arg4, %28 : f64
        neighbor.yield %29 : f64
      }
      %20 = stencil.access %0[%arg0] : <@Cell, f64>
      %21 = arith.mulf %20, %20 : f64
      %22 = arith.mulf %diff_multfac_w, %21 : f64
      %23 = arith.mulf %22, %19 : f64
      %24 = stencil.access %4[%arg0, %arg1] : <@Cell x @K, f64>
      %25 = arith.subf %24, %23 : f64
      stencil.yield %25 : f64
    }
    %16 = stencil.apply (%arg0: @Cell, %arg1: @K) -> f64 {
      %19 = stencil.access %7[%arg1] : <@K, f64>
      %20 = stencil.access %0[%arg0] : <@Cell, f64>
      %21 = arith.mulf %19, %20 : f64
      %22 = stencil.access %14[%arg0, %arg1] : <@Cell x @K, f64>
      %23 = arith.mulf %21, %22 : f64
      %24 = stencil.access %15[%arg0, %arg1] : <@Cell x @K, f64>
      %25 = arith.addf %24, %23 : f64
      stencil.yield %25 : f64
    }
    %17 = stencil.piecewise @K %15 until %c1, %16 until %nrdmax else %15 : <@Cell x @K, f64>
    %18 = stencil.piecewise @Cell %4 until %interior_idx, %17 until %halo_idx else %4 : <@Cell x @K, f64>
    stencil.store %18 into %w  [@Cell = %horizontal_start to %horizontal_end, @K = %vertical_start to %vertical_end] : <@Cell x @K, f64>
    stencil.store %12 into %dwdx  [@Cell = %horizontal_start to %horizontal_end, @K = %vertical_start to %vertical_end] : <@Cell x @K, f64>
    stencil.store %13 into %dwdy  [@Cell = %horizontal_start to %horizontal_end, @K = %vertical_start to %vertical_end] : <@Cell x @K, f64>
  }
}

