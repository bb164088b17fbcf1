! Calls weighted.mlir on ICON's blocked arrays, with their axes in each of ICON's orders, and checks the refusals.
! All values are small whole numbers, so every order of operations gives the same bits.
program blocks
  use, intrinsic :: iso_c_binding, only: wp => c_double
  use stencil_mlir
  use mo_weighted
  implicit none
  integer, parameter :: cells = 37, nlev = 3, ntracer = 2, unused = -77

  call stencil_set_host_fields(.true.)
  ! With 16, there are as many blocks as slots and as levels. With 3, a block is as long as those.
  call with_blocks(16, 3)
  call with_blocks(3, 13)
  call with_blocks(8, 5)
  call with_blocks(1, 37)
  call with_blocks(37, 1)
  call with_blocks(50, 1)
  print "(a)", "all passed"

contains

  subroutine with_blocks(nproma, nblks)
    integer, intent(in) :: nproma, nblks
    real(wp), dimension(nproma, nlev, nblks, ntracer) :: q, out, expected, copy
    real(wp) :: weight(nproma, 3, nblks), lift(nproma, 3, nlev, nblks), rho(nproma, nlev + 1, nblks), area(nproma, nblks)
    integer, dimension(nproma, nblks, 3) :: idx, blk
    type(stencil_table) :: table
    type(stencil_check) :: check
    integer :: jc, jb, slot, cell, other, status

    q = reshape(numbers(size(q), 11), shape(q))
    weight = reshape(numbers(size(weight), 7), shape(weight))
    lift = reshape(numbers(size(lift), 13), shape(lift))
    rho = reshape(numbers(size(rho), 5), shape(rho))
    area = reshape(numbers(size(area), 17), shape(area))
    idx = huge(1)
    blk = unused
    expected = unused
    do cell = 1, cells
      jc = modulo(cell - 1, nproma) + 1
      jb = (cell - 1) / nproma + 1
      expected(jc, :, jb, :) = area(jc, jb)
      do slot = 1, 3
        other = modulo(cell * (4 * slot + 1), cells)
        idx(jc, jb, slot) = merge(-modulo(cell, 2), modulo(other, nproma) + 1, modulo(cell + slot, 9) == 0)
        blk(jc, jb, slot) = other / nproma + 1
        associate (i => idx(jc, jb, slot), b => blk(jc, jb, slot))
          if (i > 0) expected(jc, :, jb, :) = expected(jc, :, jb, :) + spread(lift(jc, slot, :, jb), 2, ntracer) &
                                            + q(i, :, b, :) * spread(rho(i, :nlev, b), 2, ntracer) * weight(jc, slot, jb)
        end associate
      end do
    end do

    call stencil_set_blocks("Cell", nproma, cells)
    call stencil_set_axes("q, out", "(nproma, K, nblks, Tracer)")
    call stencil_set_axes("weight lift", "")
    call stencil_bind(table, idx, blk, cells)
    out = unused
    call weighted_run(table, q, weight, lift, rho, area, out)
    call expect(all(out == expected), "blocks last")

    call stencil_set_axes("weight", "NPROMA, NBLKS, :")
    call stencil_set_axes("lift", ":, nproma, :, nblks")
    out = unused
    call weighted_run(table, q, reshape(weight, [nproma, nblks, 3], order=[1, 3, 2]), &
                      reshape(lift, [3, nproma, nlev, nblks], order=[2, 1, 3, 4]), rho, area, out, verify=check)
    out = expected
    if (nproma * nblks > cells) out(nproma, :, nblks, :) = 5
    call weighted_compare(check, out)
    call expect(check%fields(1)%differing == 0 .and. check%is_specialized, "slots after blocks, in verify mode")

    call stencil_set_axes("weight", "C2C, nproma, nblks")
    call stencil_set_axes("lift", "nproma, K, C2C, nblks")
    call stencil_bind(table, reshape(idx, [3, nproma, nblks], order=[2, 3, 1]), &
                      reshape(blk, [3, nproma, nblks], order=[2, 3, 1]), cells, slots_first=.true.)
    out = unused
    call weighted_run(table, q, reshape(weight, [3, nproma, nblks], order=[2, 1, 3]), &
                      reshape(lift, [nproma, nlev, 3, nblks], order=[1, 3, 2, 4]), rho(:, :nlev, :), area, out)
    call expect(all(out == expected), "slots first")
    call stencil_set_axes("weight, lift", "")

    copy = merge(q, expected, expected /= unused)
    call weighted_run(table, copy, weight, lift, rho, area, copy)
    call expect(all(copy == expected), "in place")

    out = unused
    if (nblks > 1) then
      call stencil_bind(table, idx(:, 1, :), status)
      call refused(status, "argument `entries` is one block of several")
      call stencil_bind(table, idx(:, :1, :), blk(:, :1, :), nproma)
      call weighted_run(table, q, weight, lift, rho, area, out, status)
      call refused(status, "argument `C2C` is too small")
      call stencil_bind(table, idx, blk, cells)
      call weighted_run(table, q, weight, lift, rho(:, :, :1), area, out, status)
      call refused(status, "argument `rho` has the shape")
    end if
    if (nproma == 8) then
      call weighted_run(table, q, reshape(weight, [8, 5, 3]), lift, rho, area, out, status)
      call refused(status, "argument `weight` has the shape [8, 5, 3], but its axes must be (nproma = 8, C2C, nblks = 5)")
      call weighted_run(table, q, weight, lift, rho, area, out, status, area_lbound=[0, 1])
      call refused(status, "argument `area` must start at position 0 along nproma and nblks")
      call stencil_set_axes("area", "nproma, Edge, nblks")
      call weighted_run(table, q, weight, lift, rho, area, out, status)
      call refused(status, "argument `area` has the dimensions (Cell), which do not fit the axes (nproma, Edge, nblks)")
      call stencil_set_axes("area", "")
      call stencil_set_axes("area", "nproma, :", status)
      call refused(status, "argument `axes` must list nproma and nblks once each")
      call stencil_set_blocks("Cell", -8, cells, status)
      call refused(status, "argument `nproma` must be 0 to")
      call stencil_bind(table, idx, blk(:, :, :2), cells, status=status)
      call refused(status, "argument `blk` has the shape [8, 5, 2], but `idx` has [8, 5, 3]")
      call stencil_bind(table, idx, blk, 41, status=status)
      call refused(status, "argument `rows` is 41, which does not end in the last of 5 blocks of 8")
      idx(2, 1, 1) = 9
      call stencil_bind(table, idx, blk, cells)
      call weighted_run(table, q, weight, lift, rho, area, out, status)
      call refused(status, "row 1, slot 0 of table `C2C`")
    end if
    call expect(all(out == unused), "refused calls write nothing")
    call stencil_release(table)
  end subroutine

  function numbers(count, period)
    integer, intent(in) :: count, period
    real(wp) :: numbers(count)
    integer :: n
    numbers = [(modulo(n * n + n / period, period) + 1, n = 1, count)]
  end function

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  subroutine refused(status, reason)
    integer, intent(in) :: status
    character(*), intent(in) :: reason
    call expect(status == stencil_refused .and. index(stencil_message(), reason) > 0, reason // ": " // stencil_message())
  end subroutine

end program
