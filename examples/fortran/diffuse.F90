! Checks the compiled diffusion kernels against the model's own loops, then times both.
subroutine diffuse(mesh, nproma, nblks_e, nblks_c, nblks_v, nlev, rounds)
  use, intrinsic :: iso_fortran_env, only: int64
  use stencil_mlir
  use mo_diffusion_vn
  use mo_diffusion_w
  use icon_loops
  use sphere
#ifdef _OPENACC
  use openacc
#endif
  implicit none
  type(grid), intent(in) :: mesh
  integer, intent(in) :: nproma, nblks_e, nblks_c, nblks_v, nlev, rounds

  ! The tolerance allows for fused multiply-adds in the Fortran loops, on values below 100.
  real(wp), parameter :: tolerance = 1e-13_wp, diff_multfac_w = 0.02_wp
  type(stencil_table) :: e2c2v, c2e2co
  type(stencil_check) :: check
  integer, allocatable, dimension(:, :, :) :: ividx, ivblk, icidx, icblk
  real(wp), dimension(nproma, nlev, nblks_v) :: u_vert, v_vert
  real(wp), dimension(nproma, nlev, nblks_e) :: z_nabla2_e, kh_smag_e, vn
  real(wp), dimension(nproma, nblks_e, 4) :: normal_v1, normal_v2
  real(wp), dimension(nproma, nblks_e) :: inv_vert_vert_length, inv_primal_edge_length, area_edge, nudgecoeff_e
  real(wp), dimension(nproma, nlev, nblks_c) :: w_old, w, dwdx, dwdy, z_nabla2_c
  real(wp) :: area(nproma, nblks_c), geofac_n2s(nproma, 4, nblks_c), geofac_grg(nproma, 4, nblks_c, 2)
  real(wp) :: diff_multfac_vn(nlev), diff_multfac_n2w(nlev)
  integer :: ne, nc, nrdmax, form

  call set_up()
  call stencil_set_blocks("Cell", nproma, nc)
  call stencil_set_blocks("Edge", nproma, ne)
  call stencil_set_blocks("Vertex", nproma, mesh%vertices)
  ! The other arrays have their blocks last.
  call stencil_set_axes("primal_normal_vert_v1, primal_normal_vert_v2", "(nproma, nblks, :)")
  call stencil_bind(e2c2v, ividx, ivblk, ne)
  call stencil_bind(c2e2co, icidx, icblk, nc)
#ifdef _OPENACC
  ! With a compiler that cannot offload, the arrays stay on the host, so each call must copy them to the GPU.
  call stencil_set_host_fields(acc_get_device_type() == acc_device_host)
#endif

  print "(a)", "diffusion_vn"
  do form = 1, 2
    call kernel_vn(verify=check)
    call loops_vn(exchanges=form == 2)
    !$acc host_data use_device(vn)
    call diffusion_vn_compare(check, vn)
    !$acc end host_data
    call judge()
  end do
  call race(.true.)

  print "(a)", "diffusion_w"
  do form = 1, 2
    call kernel_w(verify=check)
    call loops_w(exchanges=form == 2)
    !$acc host_data use_device(w, dwdx, dwdy)
    call diffusion_w_compare(check, w, dwdx, dwdy)
    !$acc end host_data
    call judge()
  end do
  call race(.false.)

  call stencil_release(e2c2v)
  call stencil_release(c2e2co)

contains

  ! A kernel's ranges count from 0 through all blocks, and exclude their end.
  subroutine kernel_vn(verify)
    type(stencil_check), intent(inout), optional :: verify
    !$acc host_data use_device(u_vert, v_vert, normal_v1, normal_v2, z_nabla2_e, inv_vert_vert_length) &
    !$acc use_device(inv_primal_edge_length, area_edge, kh_smag_e, diff_multfac_vn, nudgecoeff_e, vn)
    call diffusion_vn_run(e2c2v, u_vert, v_vert, normal_v1, normal_v2, z_nabla2_e, inv_vert_vert_length, &
                          inv_primal_edge_length, area_edge, kh_smag_e, diff_multfac_vn, nudgecoeff_e, vn, &
                          nudgezone_diff=0.4_wp, fac_bdydiff_v=0.015_wp, start_2nd_nudge_line_idx_e=0, &
                          limited_area=.false., horizontal_start=0, horizontal_end=ne, vertical_start=0, &
                          vertical_end=nlev, verify=verify)
    !$acc end host_data
  end subroutine

  subroutine kernel_w(verify)
    type(stencil_check), intent(inout), optional :: verify
    !$acc host_data use_device(area, geofac_n2s, geofac_grg, w_old, w, dwdx, dwdy, diff_multfac_n2w)
    call diffusion_w_run(c2e2co, area, geofac_n2s, geofac_grg(:, :, :, 1), geofac_grg(:, :, :, 2), w_old, w, 2, dwdx, &
                         dwdy, diff_multfac_w, diff_multfac_n2w, nrdmax, interior_idx=0, halo_idx=nc, &
                         horizontal_start=0, horizontal_end=nc, vertical_start=0, vertical_end=nlev, verify=verify)
    !$acc end host_data
  end subroutine

  subroutine loops_vn(exchanges)
    logical, intent(in) :: exchanges
    call diffuse_vn(exchanges, ne, ividx, ivblk, u_vert, v_vert, normal_v1, normal_v2, z_nabla2_e, &
                    inv_vert_vert_length, inv_primal_edge_length, area_edge, kh_smag_e, diff_multfac_vn, vn)
  end subroutine

  subroutine loops_w(exchanges)
    logical, intent(in) :: exchanges
    call diffuse_w(exchanges, nc, icidx, icblk, area, geofac_n2s, geofac_grg, w_old, w, dwdx, dwdy, diff_multfac_w, &
                   diff_multfac_n2w, nrdmax, z_nabla2_c)
  end subroutine

  subroutine judge()
    call stencil_print(check)
    if (any(check%fields%absolute > tolerance)) error stop "the kernel and the loops disagree"
  end subroutine

  ! Times the kernel and both forms of the loops in turns, so that all start from the same kind of cache contents.
  subroutine race(is_vn)
    logical, intent(in) :: is_vn
    character(*), parameter :: forms(2) = ["points innermost", "levels innermost"]
    real(wp) :: best(0:2), start
    integer :: round, form
    best = huge(best)
    do round = 1, rounds
      do form = 0, 2
        start = now()
        if (form == 0 .and. is_vn) call kernel_vn()
        if (form == 0 .and. .not. is_vn) call kernel_w()
        if (form > 0 .and. is_vn) call loops_vn(exchanges=form == 2)
        if (form > 0 .and. .not. is_vn) call loops_w(exchanges=form == 2)
        best(form) = min(best(form), now() - start)
      end do
    end do
    print "(a, f10.3, a)", "  at best: kernel", 1e3 * best(0), " ms"
    do form = 1, 2
      print "(3a, f10.3, a, f5.2, a)", "  loops with ", forms(form), ":", 1e3 * best(form), " ms, so the kernel is ", &
        best(form) / best(0), " times as fast"
    end do
  end subroutine

  real(wp) function now()
    integer(int64) :: ticks, rate
#ifdef _OPENACC
    call stencil_synchronize()
#endif
    call system_clock(ticks, rate)
    now = real(ticks, wp) / real(rate, wp)
  end function

  subroutine set_up()
    ne = mesh%edges
    nc = mesh%cells
    nrdmax = nlev * 3 / 20
    call cut_into_blocks(mesh%e2c2v, nproma, ividx, ivblk)
    call cut_into_blocks(mesh%c2e2co, nproma, icidx, icblk)
    call random_number(u_vert)
    call random_number(v_vert)
    call random_number(normal_v1)
    call random_number(normal_v2)
    call random_number(z_nabla2_e)
    call random_number(kh_smag_e)
    call random_number(vn)
    call random_number(inv_vert_vert_length)
    call random_number(inv_primal_edge_length)
    call random_number(area_edge)
    call random_number(nudgecoeff_e)
    call random_number(diff_multfac_vn)
    call random_number(area)
    call random_number(geofac_n2s)
    call random_number(geofac_grg)
    call random_number(w_old)
    call random_number(w)
    call random_number(dwdx)
    call random_number(dwdy)
    call random_number(diff_multfac_n2w)
    z_nabla2_c = 0
    !$acc enter data copyin(ividx, ivblk, u_vert, v_vert, normal_v1, normal_v2, z_nabla2_e, kh_smag_e, vn) &
    !$acc copyin(inv_vert_vert_length, inv_primal_edge_length, area_edge, nudgecoeff_e, diff_multfac_vn) &
    !$acc copyin(icidx, icblk, area, geofac_n2s, geofac_grg, w_old, w, dwdx, dwdy, diff_multfac_n2w, z_nabla2_c)
  end subroutine

end subroutine
