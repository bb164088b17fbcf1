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
    %c2_i32 = arith.constant 2 : i32
    %0 = arith.cmpi eq, %type_shear, %c2_i32 : i32
    %c-1099511627776 = arith.constant -1099511627776 : index
    %c1099511627777 = arith.constant 1099511627777 : index
    %1 = arith.cmpi sge, %horizontal_start, %c-1099511627776 : index
    %2 = arith.cmpi slt, %horizontal_start, %c1099511627777 : index
    %3 = arith.andi %1, %2 : i1
    stencil.check %3, "text.mlir:94:5: a bound or an offset is beyond \C2\B12^40"
    %4 = arith.cmpi sge, %horizontal_end, %c-1099511627776 : index
    %5 = arith.cmpi slt, %horizontal_end, %c1099511627777 : index
    %6 = arith.andi %4, %5 : i1
    stencil.check %6, "text.mlir:94:5: a bound or an offset is beyond \C2\B12^40"
    %7 = arith.cmpi sge, %vertical_start, %c-1099511627776 : index
    %8 = arith.cmpi slt, %vertical_start, %c1099511627777 : index
    %9 = arith.andi %7, %8 : i1
    stencil.check %9, "text.mlir:94:5: a bound or an offset is beyond \C2\B12^40"
    %10 = arith.cmpi sge, %vertical_end, %c-1099511627776 : index
    %11 = arith.cmpi slt, %vertical_end, %c1099511627777 : index
    %12 = arith.andi %10, %11 : i1
    stencil.check %12, "text.mlir:94:5: a bound or an offset is beyond \C2\B12^40"
    %13 = arith.cmpi slt, %horizontal_start, %horizontal_end : index
    %14 = arith.cmpi slt, %vertical_start, %vertical_end : index
    %15 = arith.cmpi sge, %interior_idx, %c-1099511627776 : index
    %16 = arith.cmpi slt, %interior_idx, %c1099511627777 : index
    %17 = arith.andi %15, %16 : i1
    stencil.check %17, "text.mlir:91:11: a bound or an offset is beyond \C2\B12^40"
    %18 = arith.maxsi %horizontal_start, %interior_idx : index
    %19 = arith.cmpi slt, %18, %horizontal_end : index
    %20 = arith.cmpi sge, %halo_idx, %c-1099511627776 : index
    %21 = arith.cmpi slt, %halo_idx, %c1099511627777 : index
    %22 = arith.andi %20, %21 : i1
    stencil.check %22, "text.mlir:91:11: a bound or an offset is beyond \C2\B12^40"
    %23 = arith.minsi %horizontal_end, %halo_idx : index
    %24 = arith.cmpi slt, %18, %23 : index
    %25 = arith.maxsi %vertical_start, %c1 : index
    %26 = arith.cmpi slt, %25, %vertical_end : index
    %27 = arith.cmpi sge, %nrdmax, %c-1099511627776 : index
    %28 = arith.cmpi slt, %nrdmax, %c1099511627777 : index
    %29 = arith.andi %27, %28 : i1
    stencil.check %29, "text.mlir:90:11: a bound or an offset is beyond \C2\B12^40"
    %30 = arith.minsi %vertical_end, %nrdmax : index
    %31 = arith.cmpi slt, %25, %30 : index
    %32 = arith.andi %13, %14 : i1
    %33 = arith.andi %32, %19 : i1
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %start, %stop = neighbor.range %C2E2CO[%18 to %23] : <@Cell x @C2E2CO -> @Cell, 4, skip>
    %34 = arith.cmpi slt, %start, %stop : index
    %35 = arith.andi %26, %31 : i1
    %36 = arith.select %35, %18, %start : index
    %37 = arith.select %34, %start, %18 : index
    %38 = arith.minsi %36, %37 : index
    %39 = arith.select %35, %23, %stop : index
    %40 = arith.select %34, %stop, %23 : index
    %41 = arith.maxsi %39, %40 : index
    %42 = arith.select %35, %25, %vertical_start : index
    %43 = arith.select %34, %vertical_start, %25 : index
    %44 = arith.minsi %42, %43 : index
    %45 = arith.select %35, %30, %vertical_end : index
    %46 = arith.select %34, %vertical_end, %30 : index
    %47 = arith.maxsi %45, %46 : index
    %48 = arith.ori %35, %34 : i1
    %49 = arith.andi %33, %24 : i1
    %50 = arith.andi %49, %48 : i1
    %51 = arith.select %50, %41, %38 : index
    %start_0, %stop_1 = neighbor.range %C2E2CO[%38 to %41] : <@Cell x @C2E2CO -> @Cell, 4, skip>
    %52 = arith.cmpi slt, %start_0, %stop_1 : index
    %53 = arith.andi %14, %0 : i1
    %54 = arith.select %53, %horizontal_end, %horizontal_start : index
    %start_2, %stop_3 = neighbor.range %C2E2CO[%horizontal_start to %horizontal_end] : <@Cell x @C2E2CO -> @Cell, 4, skip>
    %55 = arith.cmpi slt, %start_2, %stop_3 : index
    %56 = arith.select %48, %38, %18 : index
    %57 = arith.minsi %18, %56 : index
    %58 = arith.select %48, %41, %23 : index
    %59 = arith.maxsi %23, %58 : index
    %60 = arith.andi %19, %24 : i1
    %61 = arith.andi %0, %26 : i1
    %62 = arith.select %60, %57, %horizontal_start : index
    %63 = arith.select %61, %horizontal_start, %57 : index
    %64 = arith.minsi %62, %63 : index
    %65 = arith.select %60, %59, %horizontal_end : index
    %66 = arith.select %61, %horizontal_end, %59 : index
    %67 = arith.maxsi %65, %66 : index
    %68 = arith.ori %60, %61 : i1
    %69 = arith.andi %32, %68 : i1
    %70 = arith.select %69, %67, %64 : index
    stencil.require %C2E2CO  [@Cell = %64 to %70, @C2E2CO = %c0 to %c4] : !neighbor.table<@Cell x @C2E2CO -> @Cell, 4, skip>
    %71 = arith.select %33, %23, %18 : index
    stencil.require %area  [@Cell = %18 to %71] : !stencil.field<@Cell, f64>
    %72 = arith.select %49, %59, %57 : index
    stencil.require %geofac_n2s  [@Cell = %57 to %72, @C2E2CO = %c0 to %c4] : !stencil.field<@Cell x @C2E2CO, f64>
    %73 = arith.andi %53, %26 : i1
    %74 = arith.select %73, %horizontal_end, %horizontal_start : index
    stencil.require %geofac_grg_x  [@Cell = %horizontal_start to %74, @C2E2CO = %c0 to %c4] : !stencil.field<@Cell x @C2E2CO, f64>
    stencil.require %geofac_grg_y  [@Cell = %horizontal_start to %74, @C2E2CO = %c0 to %c4] : !stencil.field<@Cell x @C2E2CO, f64>
    %75 = arith.andi %60, %48 : i1
    %76 = arith.andi %75, %52 : i1
    %77 = arith.andi %61, %55 : i1
    %78 = arith.select %76, %start_0, %start_2 : index
    %79 = arith.select %77, %start_2, %start_0 : index
    %80 = arith.minsi %78, %79 : index
    %81 = arith.select %76, %stop_1, %stop_3 : index
    %82 = arith.select %77, %stop_3, %stop_1 : index
    %83 = arith.maxsi %81, %82 : index
    %84 = arith.select %76, %44, %25 : index
    %85 = arith.select %77, %25, %44 : index
    %86 = arith.minsi %84, %85 : index
    %87 = arith.select %76, %47, %vertical_end : index
    %88 = arith.select %77, %vertical_end, %47 : index
    %89 = arith.maxsi %87, %88 : index
    %90 = arith.ori %76, %77 : i1
    %91 = arith.select %90, %80, %horizontal_start : index
    %92 = arith.minsi %91, %horizontal_start : index
    %93 = arith.select %90, %83, %horizontal_end : index
    %94 = arith.maxsi %93, %horizontal_end : index
    %95 = arith.select %90, %86, %vertical_start : index
    %96 = arith.minsi %95, %vertical_start : index
    %97 = arith.select %90, %89, %vertical_end : index
    %98 = arith.maxsi %97, %vertical_end : index
    %99 = arith.select %32, %94, %92 : index
    stencil.require %w_old  [@Cell = %92 to %99, @K = %96 to %98] : !stencil.field<@Cell x @K, f64>
    stencil.require %w  [@Cell = %horizontal_start to %horizontal_end, @K = %vertical_start to %vertical_end] : !stencil.field<@Cell x @K, f64>
    stencil.require %dwdx  [@Cell = %horizontal_start to %horizontal_end, @K = %vertical_start to %vertical_end] : !stencil.field<@Cell x @K, f64>
    stencil.require %dwdy  [@Cell = %horizontal_start to %horizontal_end, @K = %vertical_start to %vertical_end] : !stencil.field<@Cell x @K, f64>
    %100 = arith.andi %49, %26 : i1
    %101 = arith.select %100, %30, %25 : index
    stencil.require %diff_multfac_n2w  [@K = %25 to %101] : !stencil.field<@K, f64>
    %102 = stencil.alloc [@Cell = %38 to %51, @K = %44 to %47] buffer 0 : <@Cell x @K, f64>
    %103 = stencil.load %w_old : <@Cell x @K, f64>
    %104 = stencil.load %geofac_n2s : <@Cell x @C2E2CO, f64>
    %105 = stencil.apply (%arg0: @Cell, %arg1: @K) -> f64 on [@Cell = %38 to %51, @K = %44 to %47] attributes {halo, kernel = 0 : i64} {
      %116 = stencil.at 0 : <@C2E2CO>
      %117 = neighbor.lookup %C2E2CO[%arg0, %116] : <@Cell x @C2E2CO -> @Cell, 4, skip>
      %118 = stencil.valid %117 : <@Cell>
      %119 = scf.if %118 -> (f64) {
        %132 = stencil.access %103[%117, %arg1] : <@Cell x @K, f64>
        %133 = stencil.access %104[%arg0, %116] : <@Cell x @C2E2CO, f64>
        %134 = arith.mulf %132, %133 : f64
        %135 = arith.addf %cst, %134 : f64
        scf.yield %135 : f64
      } else {
        scf.yield %cst : f64
      }
      %120 = stencil.at 1 : <@C2E2CO>
      %121 = neighbor.lookup %C2E2CO[%arg0, %120] : <@Cell x @C2E2CO -> @Cell, 4, skip>
      %122 = stencil.valid %121 : <@Cell>
      %123 = scf.if %122 -> (f64) {
        %132 = stencil.access %103[%121, %arg1] : <@Cell x @K, f64>
        %133 = stencil.access %104[%arg0, %120] : <@Cell x @C2E2CO, f64>
        %134 = arith.mulf %132, %133 : f64
        %135 = arith.addf %119, %134 : f64
        scf.yield %135 : f64
      } else {
        scf.yield %119 : f64
      }
      %124 = stencil.at 2 : <@C2E2CO>
      %125 = neighbor.lookup %C2E2CO[%arg0, %124] : <@Cell x @C2E2CO -> @Cell, 4, skip>
      %126 = stencil.valid %125 : <@Cell>
      %127 = scf.if %126 -> (f64) {
        %132 = stencil.access %103[%125, %arg1] : <@Cell x @K, f64>
        %133 = stencil.access %104[%arg0, %124] : <@Cell x @C2E2CO, f64>
        %134 = arith.mulf %132, %133 : f64
        %135 = arith.addf %123, %134 : f64
        scf.yield %135 : f64
      } else {
        scf.yield %123 : f64
      }
      %128 = stencil.at 3 : <@C2E2CO>
      %129 = neighbor.lookup %C2E2CO[%arg0, %128] : <@Cell x @C2E2CO -> @Cell, 4, skip>
      %130 = stencil.valid %129 : <@Cell>
      %131 = scf.if %130 -> (f64) {
        %132 = stencil.access %103[%129, %arg1] : <@Cell x @K, f64>
        %133 = stencil.access %104[%arg0, %128] : <@Cell x @C2E2CO, f64>
        %134 = arith.mulf %132, %133 : f64
        %135 = arith.addf %127, %134 : f64
        scf.yield %135 : f64
      } else {
        scf.yield %127 : f64
      }
      stencil.yield %131 : f64
    }
    stencil.store %105 into %102  [@Cell = %38 to %51, @K = %44 to %47] : <@Cell x @K, f64>
    %106 = stencil.load %w_old : <@Cell x @K, f64>
    %107 = stencil.load %geofac_grg_x : <@Cell x @C2E2CO, f64>
    %108 = stencil.load %geofac_grg_y : <@Cell x @C2E2CO, f64>
    %109 = stencil.load %dwdy : <@Cell x @K, f64>
    %110 = stencil.load %dwdx : <@Cell x @K, f64>
    %111 = stencil.load %102 : <@Cell x @K, f64>
    %112 = stencil.load %geofac_n2s : <@Cell x @C2E2CO, f64>
    %113 = stencil.load %area : <@Cell, f64>
    %114 = stencil.load %diff_multfac_n2w : <@K, f64>
    %115:3 = stencil.apply (%arg0: @Cell, %arg1: @K) -> (f64, f64, f64) on [@Cell = %horizontal_start to %horizontal_end, @K = %vertical_start to %vertical_end] attributes {kernel = 0 : i64} {
      %116 = stencil.index %arg0 : <@Cell>
      %117 = stencil.index %arg1 : <@K>
      %118 = arith.cmpi slt, %116, %54 : index
      %119 = arith.cmpi sge, %117, %25 : index
      %120 = arith.andi %118, %119 : i1
      %121:2 = scf.if %120 -> (f64, f64) {
        %127 = stencil.at 0 : <@C2E2CO>
        %128 = neighbor.lookup %C2E2CO[%arg0, %127] : <@Cell x @C2E2CO -> @Cell, 4, skip>
        %129 = stencil.valid %128 : <@Cell>
        %130:2 = scf.if %129 -> (f64, f64) {
          %143 = stencil.access %106[%128, %arg1] : <@Cell x @K, f64>
          %144 = stencil.access %107[%arg0, %127] : <@Cell x @C2E2CO, f64>
          %145 = stencil.access %108[%arg0, %127] : <@Cell x @C2E2CO, f64>
          %146 = arith.mulf %143, %144 : f64
          %147 = arith.mulf %143, %145 : f64
          %148 = arith.addf %cst, %146 : f64
          %149 = arith.addf %cst, %147 : f64
          scf.yield %148, %149 : f64, f64
        } else {
          scf.yield %cst, %cst : f64, f64
        }
        %131 = stencil.at 1 : <@C2E2CO>
        %132 = neighbor.lookup %C2E2CO[%arg0, %131] : <@Cell x @C2E2CO -> @Cell, 4, skip>
        %133 = stencil.valid %132 : <@Cell>
        %134:2 = scf.if %133 -> (f64, f64) {
          %143 = stencil.access %106[%132, %arg1] : <@Cell x @K, f64>
          %144 = stencil.access %107[%arg0, %131] : <@Cell x @C2E2CO, f64>
          %145 = stencil.access %108[%arg0, %131] : <@Cell x @C2E2CO, f64>
          %146 = arith.mulf %143, %144 : f64
          %147 = arith.mulf %143, %145 : f64
          %148 = arith.addf %130#0, %146 : f64
          %149 = arith.addf %130#1, %147 : f64
          scf.yield %148, %149 : f64, f64
        } else {
          scf.yield %130#0, %130#1 : f64, f64
        }
        %135 = stencil.at 2 : <@C2E2CO>
        %136 = neighbor.lookup %C2E2CO[%arg0, %135] : <@Cell x @C2E2CO -> @Cell, 4, skip>
        %137 = stencil.valid %136 : <@Cell>
        %138:2 = scf.if %137 -> (f64, f64) {
          %143 = stencil.access %106[%136, %arg1] : <@Cell x @K, f64>
          %144 = stencil.access %107[%arg0, %135] : <@Cell x @C2E2CO, f64>
          %145 = stencil.access %108[%arg0, %135] : <@Cell x @C2E2CO, f64>
          %146 = arith.mulf %143, %144 : f64
          %147 = arith.mulf %143, %145 : f64
          %148 = arith.addf %134#0, %146 : f64
          %149 = arith.addf %134#1, %147 : f64
          scf.yield %148, %149 : f64, f64
        } else {
          scf.yield %134#0, %134#1 : f64, f64
        }
        %139 = stencil.at 3 : <@C2E2CO>
        %140 = neighbor.lookup %C2E2CO[%arg0, %139] : <@Cell x @C2E2CO -> @Cell, 4, skip>
        %141 = stencil.valid %140 : <@Cell>
        %142:2 = scf.if %141 -> (f64, f64) {
          %143 = stencil.access %106[%140, %arg1] : <@Cell x @K, f64>
          %144 = stencil.access %107[%arg0, %139] : <@Cell x @C2E2CO, f64>
          %145 = stencil.access %108[%arg0, %139] : <@Cell x @C2E2CO, f64>
          %146 = arith.mulf %143, %144 : f64
          %147 = arith.mulf %143, %145 : f64
          %148 = arith.addf %138#0, %146 : f64
          %149 = arith.addf %138#1, %147 : f64
          scf.yield %148, %149 : f64, f64
        } else {
          scf.yield %138#0, %138#1 : f64, f64
        }
        scf.yield %142#0, %142#1 : f64, f64
      } else {
        scf.yield %cst, %cst : f64, f64
      }
      %122 = scf.if %0 -> (f64) {
        %127 = arith.cmpi slt, %117, %c1 : index
        %128 = scf.if %127 -> (f64) {
          %129 = stencil.access %109[%arg0, %arg1] : <@Cell x @K, f64>
          scf.yield %129 : f64
        } else {
          scf.yield %121#1 : f64
        }
        scf.yield %128 : f64
      } else {
        %127 = stencil.access %109[%arg0, %arg1] : <@Cell x @K, f64>
        scf.yield %127 : f64
      }
      %123 = scf.if %0 -> (f64) {
        %127 = arith.cmpi slt, %117, %c1 : index
        %128 = scf.if %127 -> (f64) {
          %129 = stencil.access %110[%arg0, %arg1] : <@Cell x @K, f64>
          scf.yield %129 : f64
        } else {
          scf.yield %121#0 : f64
        }
        scf.yield %128 : f64
      } else {
        %127 = stencil.access %110[%arg0, %arg1] : <@Cell x @K, f64>
        scf.yield %127 : f64
      }
      %124 = arith.cmpi slt, %116, %interior_idx : index
      %125 = arith.cmpi slt, %116, %halo_idx : index
      %126 = scf.if %124 -> (f64) {
        %127 = stencil.access %106[%arg0, %arg1] : <@Cell x @K, f64>
        scf.yield %127 : f64
      } else {
        %127 = scf.if %125 -> (f64) {
          %128 = arith.cmpi slt, %117, %c1 : index
          %129 = arith.cmpi slt, %117, %nrdmax : index
          %130 = stencil.at 0 : <@C2E2CO>
          %131 = neighbor.lookup %C2E2CO[%arg0, %130] : <@Cell x @C2E2CO -> @Cell, 4, skip>
          %132 = stencil.valid %131 : <@Cell>
          %133 = scf.if %132 -> (f64) {
            %153 = stencil.access %111[%131, %arg1] : <@Cell x @K, f64>
            %154 = stencil.access %112[%arg0, %130] : <@Cell x @C2E2CO, f64>
            %155 = arith.mulf %153, %154 : f64
            %156 = arith.addf %cst, %155 : f64
            scf.yield %156 : f64
          } else {
            scf.yield %cst : f64
          }
          %134 = stencil.at 1 : <@C2E2CO>
          %135 = neighbor.lookup %C2E2CO[%arg0, %134] : <@Cell x @C2E2CO -> @Cell, 4, skip>
          %136 = stencil.valid %135 : <@Cell>
          %137 = scf.if %136 -> (f64) {
            %153 = stencil.access %111[%135, %arg1] : <@Cell x @K, f64>
            %154 = stencil.access %112[%arg0, %134] : <@Cell x @C2E2CO, f64>
            %155 = arith.mulf %153, %154 : f64
            %156 = arith.addf %133, %155 : f64
            scf.yield %156 : f64
          } else {
            scf.yield %133 : f64
          }
          %138 = stencil.at 2 : <@C2E2CO>
          %139 = neighbor.lookup %C2E2CO[%arg0, %138] : <@Cell x @C2E2CO -> @Cell, 4, skip>
          %140 = stencil.valid %139 : <@Cell>
          %141 = scf.if %140 -> (f64) {
            %153 = stencil.access %111[%139, %arg1] : <@Cell x @K, f64>
            %154 = stencil.access %112[%arg0, %138] : <@Cell x @C2E2CO, f64>
            %155 = arith.mulf %153, %154 : f64
            %156 = arith.addf %137, %155 : f64
            scf.yield %156 : f64
          } else {
            scf.yield %137 : f64
          }
          %142 = stencil.at 3 : <@C2E2CO>
          %143 = neighbor.lookup %C2E2CO[%arg0, %142] : <@Cell x @C2E2CO -> @Cell, 4, skip>
          %144 = stencil.valid %143 : <@Cell>
          %145 = scf.if %144 -> (f64) {
            %153 = stencil.access %111[%143, %arg1] : <@Cell x @K, f64>
            %154 = stencil.access %112[%arg0, %142] : <@Cell x @C2E2CO, f64>
            %155 = arith.mulf %153, %154 : f64
            %156 = arith.addf %141, %155 : f64
            scf.yield %156 : f64
          } else {
            scf.yield %141 : f64
          }
          %146 = stencil.access %113[%arg0] : <@Cell, f64>
          %147 = arith.mulf %146, %146 : f64
          %148 = arith.mulf %diff_multfac_w, %147 : f64
          %149 = arith.mulf %148, %145 : f64
          %150 = stencil.access %106[%arg0, %arg1] : <@Cell x @K, f64>
          %151 = arith.subf %150, %149 : f64
          %152 = scf.if %128 -> (f64) {
            scf.yield %151 : f64
          } else {
            %153 = scf.if %129 -> (f64) {
              %154 = stencil.access %114[%arg1] : <@K, f64>
              %155 = arith.mulf %154, %146 : f64
              %156 = stencil.access %111[%arg0, %arg1] : <@Cell x @K, f64>
              %157 = arith.mulf %155, %156 : f64
              %158 = arith.addf %151, %157 : f64
              scf.yield %158 : f64
            } else {
              scf.yield %151 : f64
            }
            scf.yield %153 : f64
          }
          scf.yield %152 : f64
        } else {
          %128 = stencil.access %106[%arg0, %arg1] : <@Cell x @K, f64>
          scf.yield %128 : f64
        }
        scf.yield %127 : f64
      }
      stencil.yield %122, %123, %126 : f64, f64, f64
    }
    stencil.store %115#2 into %w  [@Cell = %horizontal_start to %horizontal_end, @K = %vertical_start to %vertical_end] : <@Cell x @K, f64>
    stencil.store %115#1 into %dwdx  [@Cell = %horizontal_start to %horizontal_end, @K = %vertical_start to %vertical_end] : <@Cell x @K, f64>
    stencil.store %115#0 into %dwdy  [@Cell = %horizontal_start to %horizontal_end, @K = %vertical_start to %vertical_end] : <@Cell x @K, f64>
  }
}

