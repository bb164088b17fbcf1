! Calls libraries from a model that has its own decomposition: of a ring of cells, and of a box into rows.
program ranks
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use stencil_mlir
  use mo_cg
  use mo_whole_cg
  use mo_hdiff
  use mo_whole_hdiff
  implicit none
  integer, parameter :: each = 5, cells = 3 * each, columns = 4
  type(stencil_decomposition) :: all_ranks
  integer :: rank, first, last

  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, rank)
  first = rank * each + 1
  last = first + each - 1
  call stencil_decompose(all_ranks, mpi_comm_world%mpi_val)
  call stencil_set_decomposition(all_ranks)
  call on_a_ring()
  call in_a_box()
  call stencil_release(all_ranks)
  call mpi_finalize()
  print *, "passed"

contains

  subroutine on_a_ring()
    type(stencil_table) :: whole, own
    integer :: ring(cells, 3), arc(each + 2, 3), c, iterations, own_iterations
    real(c_double) :: b(cells), x(cells), own_x(each), blocked_b(2, 2, 3), blocked_x(2, 2, 3)
    ring = 0
    ring(:, 1) = cshift([(c, c = 1, cells)], -1)
    ring(:, 2) = cshift([(c, c = 1, cells)], 1)
    arc = 0
    arc(:each, 1) = [each + 1, (c, c = 1, each - 1)]
    arc(:each, 2) = [(c, c = 2, each), each + 2]
    b = [(1d0 / c**2, c = 1, cells)]
    call stencil_bind(whole, ring)
    call stencil_bind(own, arc)
    call whole_cg_run(whole, b, x, iterations, 10d0, 1d-10, 100)

    call stencil_add_points(all_ranks, "Cell", [(c, c = first, last), ring(first, 1), ring(last, 2)], each)
    call cg_run(own, b(first:last), own_x, own_iterations, 10d0, 1d-10, 100)
    if (iterations < 4 .or. iterations /= own_iterations .or. any(own_x /= x(first:last))) error stop "the ring differs"

    ! One level of two, so that the blocks lie apart.
    blocked_b(:, 1, :) = reshape(b(first:last), [2, 3], pad=[0d0])
    blocked_x = 7
    call stencil_set_blocks("Cell", 2, each)
    call cg_run(own, blocked_b(:, 1, :), blocked_x(:, 2, :), own_iterations, 10d0, 1d-10, 100)
    if (any(blocked_x(:, 2, :) /= reshape(own_x, [2, 3], pad=[7d0]))) error stop "the ring differs in blocks"
  end subroutine

  subroutine in_a_box()
    real(c_double) :: u(-1:columns + 2, -1:cells + 2, 1), kappa(columns, cells, 1), whole(columns, cells, 1)
    real(c_double) :: own_u(-1:columns + 2, first - 2:last + 2, 1), own(columns, first:last, 1)
    integer :: n, status
    u = reshape([(mod(n * n, 17), n = 1, size(u))], shape(u))
    kappa = 0.025d0
    call whole_hdiff_run(u, kappa, whole, columns, cells, 1, u_lbound=lbound(u))
    own_u = u(:, first - 2:last + 2, :)
    if (first > 1) own_u(:, :first - 1, :) = 0
    if (last < cells) own_u(:, last + 1:, :) = 0

    call stencil_add_block(all_ranks, "I", 1, columns)
    call stencil_add_block(all_ranks, "J", first, last + 1, status)
    if (status /= stencil_refused .or. index(stencil_message(), "overlap") == 0) error stop "blocks may overlap"
    call stencil_add_block(all_ranks, "J", first, last)
    call hdiff_run(own_u, kappa, own, columns, cells, 1, u_lbound=lbound(own_u), result_lbound=lbound(own))
    if (any(own /= whole(:, first:last, :))) error stop "the box differs"
  end subroutine
end program
