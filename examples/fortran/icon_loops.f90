! The two diffusion programs in ICON's style. OpenMP divides the blocks among the threads, and each step is a loop nest
! over one block. Steps share a loop over blocks unless one reads the other's result in a neighbour.
!
! ICON has two forms of each nest that reads neighbours: one with the points innermost, and one with the levels
! innermost, which its macro __LOOP_EXCHANGE selects. Here `exchanges` selects the second.
module icon_loops
  use, intrinsic :: iso_fortran_env, only: wp => real64
  implicit none
  private
  public :: wp, diffuse_vn, diffuse_w

contains

  subroutine diffuse_vn(exchanges, nedges, ividx, ivblk, u_vert, v_vert, normal_v1, normal_v2, z_nabla2_e, &
                        inv_vert_vert_length, inv_primal_edge_length, area_edge, kh_smag_e, diff_multfac_vn, vn)
    logical, intent(in) :: exchanges
    integer, intent(in) :: nedges
    integer, intent(in), contiguous :: ividx(:, :, :), ivblk(:, :, :)
    real(wp), intent(in), contiguous :: u_vert(:, :, :), v_vert(:, :, :), normal_v1(:, :, :), normal_v2(:, :, :)
    real(wp), intent(in), contiguous :: z_nabla2_e(:, :, :), kh_smag_e(:, :, :), diff_multfac_vn(:)
    real(wp), intent(in), contiguous :: inv_vert_vert_length(:, :), inv_primal_edge_length(:, :), area_edge(:, :)
    real(wp), intent(inout), contiguous :: vn(:, :, :)
    real(wp), allocatable :: z_nabla4_e2(:, :)
    real(wp) :: nabv_tang, nabv_norm
    integer :: jb, je, jk, nproma, nlev, i_endidx

    nproma = size(vn, 1)
    nlev = size(vn, 2)

    !$omp parallel private(jb, je, jk, i_endidx, nabv_tang, nabv_norm, z_nabla4_e2)
    allocate (z_nabla4_e2(nproma, nlev))
    !$acc data create(z_nabla4_e2)
    !$omp do
    do jb = 1, size(vn, 3)
      i_endidx = min(nproma, nedges - (jb - 1) * nproma)
      if (exchanges) then
        !$acc parallel loop collapse(2) default(present) private(nabv_tang, nabv_norm)
        do je = 1, i_endidx
          do jk = 1, nlev
            nabv_tang = (u_vert(ividx(je, jb, 1), jk, ivblk(je, jb, 1)) * normal_v1(je, jb, 1) &
                         + v_vert(ividx(je, jb, 1), jk, ivblk(je, jb, 1)) * normal_v2(je, jb, 1)) &
                        + (u_vert(ividx(je, jb, 2), jk, ivblk(je, jb, 2)) * normal_v1(je, jb, 2) &
                           + v_vert(ividx(je, jb, 2), jk, ivblk(je, jb, 2)) * normal_v2(je, jb, 2))
            nabv_norm = (u_vert(ividx(je, jb, 3), jk, ivblk(je, jb, 3)) * normal_v1(je, jb, 3) &
                         + v_vert(ividx(je, jb, 3), jk, ivblk(je, jb, 3)) * normal_v2(je, jb, 3)) &
                        + (u_vert(ividx(je, jb, 4), jk, ivblk(je, jb, 4)) * normal_v1(je, jb, 4) &
                           + v_vert(ividx(je, jb, 4), jk, ivblk(je, jb, 4)) * normal_v2(je, jb, 4))
            z_nabla4_e2(je, jk) = 4 * ((nabv_norm - 2 * z_nabla2_e(je, jk, jb)) * inv_vert_vert_length(je, jb)**2 &
                                       + (nabv_tang - 2 * z_nabla2_e(je, jk, jb)) * inv_primal_edge_length(je, jb)**2)
          end do
        end do
      else
        !$acc parallel loop collapse(2) default(present) private(nabv_tang, nabv_norm)
        do jk = 1, nlev
          do je = 1, i_endidx
            nabv_tang = (u_vert(ividx(je, jb, 1), jk, ivblk(je, jb, 1)) * normal_v1(je, jb, 1) &
                         + v_vert(ividx(je, jb, 1), jk, ivblk(je, jb, 1)) * normal_v2(je, jb, 1)) &
                        + (u_vert(ividx(je, jb, 2), jk, ivblk(je, jb, 2)) * normal_v1(je, jb, 2) &
                           + v_vert(ividx(je, jb, 2), jk, ivblk(je, jb, 2)) * normal_v2(je, jb, 2))
            nabv_norm = (u_vert(ividx(je, jb, 3), jk, ivblk(je, jb, 3)) * normal_v1(je, jb, 3) &
                         + v_vert(ividx(je, jb, 3), jk, ivblk(je, jb, 3)) * normal_v2(je, jb, 3)) &
                        + (u_vert(ividx(je, jb, 4), jk, ivblk(je, jb, 4)) * normal_v1(je, jb, 4) &
                           + v_vert(ividx(je, jb, 4), jk, ivblk(je, jb, 4)) * normal_v2(je, jb, 4))
            z_nabla4_e2(je, jk) = 4 * ((nabv_norm - 2 * z_nabla2_e(je, jk, jb)) * inv_vert_vert_length(je, jb)**2 &
                                       + (nabv_tang - 2 * z_nabla2_e(je, jk, jb)) * inv_primal_edge_length(je, jb)**2)
          end do
        end do
      end if

      !$acc parallel loop collapse(2) default(present)
      do jk = 1, nlev
        do je = 1, i_endidx
          vn(je, jk, jb) = vn(je, jk, jb) + area_edge(je, jb) * (kh_smag_e(je, jk, jb) * z_nabla2_e(je, jk, jb) &
                                                    - diff_multfac_vn(jk) * z_nabla4_e2(je, jk) * area_edge(je, jb))
        end do
      end do
    end do
    !$omp end do
    !$acc end data
    deallocate (z_nabla4_e2)
    !$omp end parallel
  end subroutine

  subroutine diffuse_w(exchanges, ncells, icidx, icblk, area, geofac_n2s, geofac_grg, w_old, w, dwdx, dwdy, &
                       diff_multfac_w, diff_multfac_n2w, nrdmax, z_nabla2_c)
    logical, intent(in) :: exchanges
    integer, intent(in) :: ncells, nrdmax
    integer, intent(in), contiguous :: icidx(:, :, :), icblk(:, :, :)
    real(wp), intent(in), contiguous :: area(:, :), geofac_n2s(:, :, :), geofac_grg(:, :, :, :), w_old(:, :, :)
    real(wp), intent(in) :: diff_multfac_w, diff_multfac_n2w(:)
    real(wp), intent(inout), contiguous :: w(:, :, :), dwdx(:, :, :), dwdy(:, :, :), z_nabla2_c(:, :, :)
    integer :: jb, jc, jk, nproma, nlev, i_endidx

    nproma = size(w, 1)
    nlev = size(w, 2)

    !$omp parallel private(jb, jc, jk, i_endidx)
    !$omp do
    do jb = 1, size(w, 3)
      i_endidx = min(nproma, ncells - (jb - 1) * nproma)
      if (exchanges) then
        !$acc parallel loop default(present)
        do jc = 1, i_endidx
          do jk = 1, nlev
            z_nabla2_c(jc, jk, jb) = w_old(jc, jk, jb) * geofac_n2s(jc, 1, jb) &
                + w_old(icidx(jc, jb, 2), jk, icblk(jc, jb, 2)) * geofac_n2s(jc, 2, jb) &
                + w_old(icidx(jc, jb, 3), jk, icblk(jc, jb, 3)) * geofac_n2s(jc, 3, jb) &
                + w_old(icidx(jc, jb, 4), jk, icblk(jc, jb, 4)) * geofac_n2s(jc, 4, jb)
          end do
          do jk = 2, nlev
            dwdx(jc, jk, jb) = w_old(jc, jk, jb) * geofac_grg(jc, 1, jb, 1) &
                + w_old(icidx(jc, jb, 2), jk, icblk(jc, jb, 2)) * geofac_grg(jc, 2, jb, 1) &
                + w_old(icidx(jc, jb, 3), jk, icblk(jc, jb, 3)) * geofac_grg(jc, 3, jb, 1) &
                + w_old(icidx(jc, jb, 4), jk, icblk(jc, jb, 4)) * geofac_grg(jc, 4, jb, 1)
            dwdy(jc, jk, jb) = w_old(jc, jk, jb) * geofac_grg(jc, 1, jb, 2) &
                + w_old(icidx(jc, jb, 2), jk, icblk(jc, jb, 2)) * geofac_grg(jc, 2, jb, 2) &
                + w_old(icidx(jc, jb, 3), jk, icblk(jc, jb, 3)) * geofac_grg(jc, 3, jb, 2) &
                + w_old(icidx(jc, jb, 4), jk, icblk(jc, jb, 4)) * geofac_grg(jc, 4, jb, 2)
          end do
        end do
      else
        !$acc parallel loop collapse(2) default(present)
        do jk = 1, nlev
          do jc = 1, i_endidx
            z_nabla2_c(jc, jk, jb) = w_old(jc, jk, jb) * geofac_n2s(jc, 1, jb) &
                + w_old(icidx(jc, jb, 2), jk, icblk(jc, jb, 2)) * geofac_n2s(jc, 2, jb) &
                + w_old(icidx(jc, jb, 3), jk, icblk(jc, jb, 3)) * geofac_n2s(jc, 3, jb) &
                + w_old(icidx(jc, jb, 4), jk, icblk(jc, jb, 4)) * geofac_n2s(jc, 4, jb)
          end do
        end do
        !$acc parallel loop collapse(2) default(present)
        do jk = 2, nlev
          do jc = 1, i_endidx
            dwdx(jc, jk, jb) = w_old(jc, jk, jb) * geofac_grg(jc, 1, jb, 1) &
                + w_old(icidx(jc, jb, 2), jk, icblk(jc, jb, 2)) * geofac_grg(jc, 2, jb, 1) &
                + w_old(icidx(jc, jb, 3), jk, icblk(jc, jb, 3)) * geofac_grg(jc, 3, jb, 1) &
                + w_old(icidx(jc, jb, 4), jk, icblk(jc, jb, 4)) * geofac_grg(jc, 4, jb, 1)
            dwdy(jc, jk, jb) = w_old(jc, jk, jb) * geofac_grg(jc, 1, jb, 2) &
                + w_old(icidx(jc, jb, 2), jk, icblk(jc, jb, 2)) * geofac_grg(jc, 2, jb, 2) &
                + w_old(icidx(jc, jb, 3), jk, icblk(jc, jb, 3)) * geofac_grg(jc, 3, jb, 2) &
                + w_old(icidx(jc, jb, 4), jk, icblk(jc, jb, 4)) * geofac_grg(jc, 4, jb, 2)
          end do
        end do
      end if
    end do
    !$omp end do

    !$omp do
    do jb = 1, size(w, 3)
      i_endidx = min(nproma, ncells - (jb - 1) * nproma)
      if (exchanges) then
        !$acc parallel loop collapse(2) default(present)
        do jc = 1, i_endidx
          do jk = 1, nlev
            w(jc, jk, jb) = w_old(jc, jk, jb) - diff_multfac_w * area(jc, jb)**2 &
                * (z_nabla2_c(jc, jk, jb) * geofac_n2s(jc, 1, jb) &
                + z_nabla2_c(icidx(jc, jb, 2), jk, icblk(jc, jb, 2)) * geofac_n2s(jc, 2, jb) &
                + z_nabla2_c(icidx(jc, jb, 3), jk, icblk(jc, jb, 3)) * geofac_n2s(jc, 3, jb) &
                + z_nabla2_c(icidx(jc, jb, 4), jk, icblk(jc, jb, 4)) * geofac_n2s(jc, 4, jb))
          end do
        end do
      else
        !$acc parallel loop collapse(2) default(present)
        do jk = 1, nlev
          do jc = 1, i_endidx
            w(jc, jk, jb) = w_old(jc, jk, jb) - diff_multfac_w * area(jc, jb)**2 &
                * (z_nabla2_c(jc, jk, jb) * geofac_n2s(jc, 1, jb) &
                + z_nabla2_c(icidx(jc, jb, 2), jk, icblk(jc, jb, 2)) * geofac_n2s(jc, 2, jb) &
                + z_nabla2_c(icidx(jc, jb, 3), jk, icblk(jc, jb, 3)) * geofac_n2s(jc, 3, jb) &
                + z_nabla2_c(icidx(jc, jb, 4), jk, icblk(jc, jb, 4)) * geofac_n2s(jc, 4, jb))
          end do
        end do
      end if

      !$acc parallel loop collapse(2) default(present)
      do jk = 2, nrdmax
        do jc = 1, i_endidx
          w(jc, jk, jb) = w(jc, jk, jb) + diff_multfac_n2w(jk) * area(jc, jb) * z_nabla2_c(jc, jk, jb)
        end do
      end do
    end do
    !$omp end do
    !$omp end parallel
  end subroutine

end module
