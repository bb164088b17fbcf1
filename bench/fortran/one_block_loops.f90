! The two diffusion programs in ICON's style, on a global grid in one block. Each step is a separate loop nest, with the
! loop over edges or cells innermost. As there is only one block, OpenMP divides the levels among the threads.
module one_block_loops
  use, intrinsic :: iso_fortran_env, only: wp => real64
  implicit none
  private
  public :: wp, diffuse_vn, diffuse_w

  integer, parameter :: jb = 1

contains

  subroutine diffuse_vn(ividx, u_vert, v_vert, normal_v1, normal_v2, z_nabla2_e, inv_vert_vert_length, &
                        inv_primal_edge_length, area_edge, kh_smag_e, diff_multfac_vn, vn, z_nabla4_e2)
    integer, intent(in), contiguous :: ividx(:, :, :)
    real(wp), intent(in), contiguous :: u_vert(:, :, :), v_vert(:, :, :), normal_v1(:, :, :), normal_v2(:, :, :)
    real(wp), intent(in), contiguous :: z_nabla2_e(:, :, :), kh_smag_e(:, :, :), diff_multfac_vn(:)
    real(wp), intent(in), contiguous :: inv_vert_vert_length(:, :), inv_primal_edge_length(:, :), area_edge(:, :)
    real(wp), intent(inout), contiguous :: vn(:, :, :), z_nabla4_e2(:, :)
    real(wp) :: nabv_tang, nabv_norm
    integer :: je, jk, nedges, nlev

    nedges = size(vn, 1)
    nlev = size(vn, 2)

    !$omp parallel do private(je, nabv_tang, nabv_norm)
    !$acc parallel loop collapse(2) default(present) private(nabv_tang, nabv_norm)
    do jk = 1, nlev
      do je = 1, nedges
        nabv_tang = (u_vert(ividx(je, jb, 1), jk, jb) * normal_v1(je, jb, 1) &
                     + v_vert(ividx(je, jb, 1), jk, jb) * normal_v2(je, jb, 1)) &
                    + (u_vert(ividx(je, jb, 2), jk, jb) * normal_v1(je, jb, 2) &
                       + v_vert(ividx(je, jb, 2), jk, jb) * normal_v2(je, jb, 2))
        nabv_norm = (u_vert(ividx(je, jb, 3), jk, jb) * normal_v1(je, jb, 3) &
                     + v_vert(ividx(je, jb, 3), jk, jb) * normal_v2(je, jb, 3)) &
                    + (u_vert(ividx(je, jb, 4), jk, jb) * normal_v1(je, jb, 4) &
                       + v_vert(ividx(je, jb, 4), jk, jb) * normal_v2(je, jb, 4))
        z_nabla4_e2(je, jk) = 4 * ((nabv_norm - 2 * z_nabla2_e(je, jk, jb)) * inv_vert_vert_length(je, jb)**2 &
                                   + (nabv_tang - 2 * z_nabla2_e(je, jk, jb)) * inv_primal_edge_length(je, jb)**2)
      end do
    end do

    !$omp parallel do private(je)
    !$acc parallel loop collapse(2) default(present)
    do jk = 1, nlev
      do je = 1, nedges
        vn(je, jk, jb) = vn(je, jk, jb) + area_edge(je, jb) * (kh_smag_e(je, jk, jb) * z_nabla2_e(je, jk, jb) &
                                                  - diff_multfac_vn(jk) * z_nabla4_e2(je, jk) * area_edge(je, jb))
      end do
    end do
  end subroutine

  subroutine diffuse_w(icidx, area, geofac_n2s, geofac_grg, w_old, w, dwdx, dwdy, diff_multfac_w, diff_multfac_n2w, &
                       nrdmax, z_nabla2_c)
    integer, intent(in), contiguous :: icidx(:, :, :)
    real(wp), intent(in), contiguous :: area(:, :), geofac_n2s(:, :, :), geofac_grg(:, :, :, :), w_old(:, :, :)
    real(wp), intent(in) :: diff_multfac_w, diff_multfac_n2w(:)
    integer, intent(in) :: nrdmax
    real(wp), intent(inout), contiguous :: w(:, :, :), dwdx(:, :, :), dwdy(:, :, :), z_nabla2_c(:, :, :)
    integer :: jc, jk, ncells, nlev

    ncells = size(w, 1)
    nlev = size(w, 2)

    !$omp parallel do private(jc)
    !$acc parallel loop collapse(2) default(present)
    do jk = 1, nlev
      do jc = 1, ncells
        z_nabla2_c(jc, jk, jb) = w_old(jc, jk, jb) * geofac_n2s(jc, 1, jb) &
                                 + w_old(icidx(jc, jb, 2), jk, jb) * geofac_n2s(jc, 2, jb) &
                                 + w_old(icidx(jc, jb, 3), jk, jb) * geofac_n2s(jc, 3, jb) &
                                 + w_old(icidx(jc, jb, 4), jk, jb) * geofac_n2s(jc, 4, jb)
      end do
    end do

    !$omp parallel do private(jc)
    !$acc parallel loop collapse(2) default(present)
    do jk = 2, nlev
      do jc = 1, ncells
        dwdx(jc, jk, jb) = w_old(jc, jk, jb) * geofac_grg(jc, 1, jb, 1) &
                           + w_old(icidx(jc, jb, 2), jk, jb) * geofac_grg(jc, 2, jb, 1) &
                           + w_old(icidx(jc, jb, 3), jk, jb) * geofac_grg(jc, 3, jb, 1) &
                           + w_old(icidx(jc, jb, 4), jk, jb) * geofac_grg(jc, 4, jb, 1)
        dwdy(jc, jk, jb) = w_old(jc, jk, jb) * geofac_grg(jc, 1, jb, 2) &
                           + w_old(icidx(jc, jb, 2), jk, jb) * geofac_grg(jc, 2, jb, 2) &
                           + w_old(icidx(jc, jb, 3), jk, jb) * geofac_grg(jc, 3, jb, 2) &
                           + w_old(icidx(jc, jb, 4), jk, jb) * geofac_grg(jc, 4, jb, 2)
      end do
    end do

    !$omp parallel do private(jc)
    !$acc parallel loop collapse(2) default(present)
    do jk = 1, nlev
      do jc = 1, ncells
        w(jc, jk, jb) = w_old(jc, jk, jb) - diff_multfac_w * area(jc, jb)**2 &
                        * (z_nabla2_c(jc, jk, jb) * geofac_n2s(jc, 1, jb) &
                           + z_nabla2_c(icidx(jc, jb, 2), jk, jb) * geofac_n2s(jc, 2, jb) &
                           + z_nabla2_c(icidx(jc, jb, 3), jk, jb) * geofac_n2s(jc, 3, jb) &
                           + z_nabla2_c(icidx(jc, jb, 4), jk, jb) * geofac_n2s(jc, 4, jb))
      end do
    end do

    !$omp parallel do private(jc)
    !$acc parallel loop collapse(2) default(present)
    do jk = 2, nrdmax
      do jc = 1, ncells
        w(jc, jk, jb) = w(jc, jk, jb) + diff_multfac_n2w(jk) * area(jc, jb) * z_nabla2_c(jc, jk, jb)
      end do
    end do
  end subroutine

end module
