! Calls shift.mlir on every kind of Fortran array, compares with array syntax, and checks refusals and verify mode.
program arrays
  use, intrinsic :: iso_c_binding
  use stencil_mlir
  use mo_shift
  implicit none
  real(c_double) :: a(-1:41, 0:5), out(40, 5), expected(40, 5), big(90, 12), blocks(43, 6, 2), copy(-1:41, 0:5)
  type(stencil_check) :: check
  type(stencil_table) :: table
  integer :: status

  call random_number(a)
  call random_number(big)
  call random_number(blocks)
  expected = 2 * a(0:39, 1:) + a(2:41, 1:)

  call shift_run(a, out, 2.0, 0, 40, 0, 5, a_lbound=lbound(a))
  call expect(all(out == expected), "lower bounds")

  call shift_run(big(90:5:-2, 2::2), out(:, 5:1:-1), 2.0, 1, 40, 0, 5)
  call expect(all(out(2:, 5:1:-1) == 2 * big(90:14:-2, 2:10:2) + big(86:10:-2, 2:10:2)), "sections")

  call shift_run(blocks(:, :, 2:2), out, 2.0, 1, 40, 0, 5)
  call expect(all(out(2:, :) == 2 * blocks(1:39, :5, 2) + blocks(3:41, :5, 2)), "one block")

  call shift_run(a, out(:, 3:3), 2.0, 0, 40, 2, 3, a_lbound=lbound(a), out_lbound=[1, 3])
  call expect(all(out(:, 3) == expected(:, 3)), "one level")

  call shift_run(a(1:0, :), out(:, 1:0), 2.0, 0, 0, 0, 0)

  copy = a
  call shift_run(copy, copy, 2.0, 0, 40, 0, 5, a_lbound=lbound(a), out_lbound=lbound(a))
  call expect(all(copy(1:40, 1:) == expected) .and. all(copy(:, 0) == a(:, 0)), "in place")

  out = 7
  call shift_run(a, out, 2.0, 0, 40, 0, 5, status)
  call refused("argument `a` is too small along I: the program needs -1..41, but it has 0..43")
  call shift_run(blocks, out, 2.0, 1, 40, 0, 5, status)
  call refused("argument `a` has the shape [43, 6, 2], but its dimensions are (I, K)")
  call shift_run(a(:, 1), out, 2.0, 1, 40, 0, 5, status)
  call refused("argument `a` must have 2 dimensions (I, K), not 1")
  call shift_run(a, out, 2.0, 0, 40, 0, 5, status, a_lbound=[-1])
  call refused("argument `a` needs one lower bound for each of its dimensions")
  call with_assumed_size(big)
  call refused("argument `a` has an assumed size")
  call stencil_bind(table, reshape([1, 0, -1, -7], [2, 2]), status)
  call expect(status == stencil_ok, "a table may hold anything in rows that are not read")
  call shift_compare(check, out, status)
  call refused("there is nothing to compare")
  call expect(all(out == 7), "refused calls write nothing")

  call shift_run(a, out, 2.0, 0, 40, 0, 5, verify=check, a_lbound=lbound(a))
  call expect(all(out == 7), "verify mode leaves the model's arrays alone")
  out = expected
  out(17, 4) = 8
  call shift_compare(check, out)
  associate (field => check%fields(1))
    call expect(size(check%fields) == 1 .and. field%name == "out" .and. field%differing == 1, "one difference")
    call expect(field%absolute == 8 - expected(17, 4) .and. field%relative == field%absolute / 8, "its errors")
    call expect(all(field%position == [17, 4]), "its position")
  end associate
  call expect(check%is_specialized .and. check%kernel_seconds > 0 .and. check%model_seconds > 0, "the summary")

  copy = a
  call shift_run(copy, copy, 2.0, 0, 40, 0, 5, verify=check, a_lbound=lbound(a), out_lbound=lbound(a))
  copy(1:40, 1:) = expected
  call shift_compare(check, copy)
  call expect(check%fields(1)%differing == 0 .and. .not. check%is_specialized, "verify mode in place")

  print "(a)", "all passed"
  call shift_run(a, out, 2.0, 0, 41, 0, 5)
  print "(a)", "an error without a status did not stop the program"

contains

  subroutine with_assumed_size(array)
    real(c_double) :: array(90, *)
    call shift_run(array, out, 2.0, 1, 40, 0, 5, status)
  end subroutine

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  subroutine refused(reason)
    character(*), intent(in) :: reason
    call expect(status == stencil_refused .and. index(stencil_message(), reason) > 0, reason // ": " // stencil_message())
  end subroutine

end program
