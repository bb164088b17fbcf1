! C entry points for the loop nests of one_block_loops.f90, which the benchmark calls from Python through ctypes.
module entries
  use, intrinsic :: iso_c_binding, only: c_int
  use one_block_loops
  implicit none

contains

  subroutine entry_vn(ne, nv, nlev, ividx, u_vert, v_vert, normal_v1, normal_v2, z_nabla2_e, inv_vert_vert_length, &
                      inv_primal_edge_length, area_edge, kh_smag_e, diff_multfac_vn, vn, scratch) bind(c)
    integer(c_int), value :: ne, nv, nlev
    integer(c_int), intent(in) :: ividx(ne, 1, 4)
    real(wp), intent(in) :: u_vert(nv, nlev, 1), v_vert(nv, nlev, 1), normal_v1(ne, 1, 4), normal_v2(ne, 1, 4)
    real(wp), intent(in) :: z_nabla2_e(ne, nlev, 1), kh_smag_e(ne, nlev, 1), diff_multfac_vn(nlev)
    real(wp), intent(in) :: inv_vert_vert_length(ne, 1), inv_primal_edge_length(ne, 1), area_edge(ne, 1)
    real(wp), intent(inout) :: vn(ne, nlev, 1), scratch(ne, nlev)

    call diffuse_vn(ividx, u_vert, v_vert, normal_v1, normal_v2, z_nabla2_e, inv_vert_vert_length, &
                    inv_primal_edge_length, area_edge, kh_smag_e, diff_multfac_vn, vn, scratch)
  end subroutine

  subroutine entry_w(nc, nlev, icidx, area, geofac_n2s, geofac_grg, w_old, w, dwdx, dwdy, diff_multfac_w, &
                     diff_multfac_n2w, nrdmax, scratch) bind(c)
    integer(c_int), value :: nc, nlev, nrdmax
    real(wp), value :: diff_multfac_w
    integer(c_int), intent(in) :: icidx(nc, 1, 4)
    real(wp), intent(in) :: area(nc, 1), geofac_n2s(nc, 4, 1), geofac_grg(nc, 4, 1, 2), w_old(nc, nlev, 1)
    real(wp), intent(in) :: diff_multfac_n2w(nlev)
    real(wp), intent(inout), dimension(nc, nlev, 1) :: w, dwdx, dwdy, scratch

    call diffuse_w(icidx, area, geofac_n2s, geofac_grg, w_old, w, dwdx, dwdy, diff_multfac_w, diff_multfac_n2w, &
                   nrdmax, scratch)
  end subroutine

end module
