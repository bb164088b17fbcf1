! Runs ICON4Py's dynamical core and diffusion on ICON's blocked arrays, and compares the results with Python's.
!
!     time_step FOLDER [NPROMA]
!
! FOLDER is the `--data` of export.py, which was written by as many ranks as this runs on.
program time_step
  use, intrinsic :: iso_c_binding
  use stencil_mlir
  use mo_jw
  use halo
  implicit none

  type :: prognostics
    real(c_double), allocatable, dimension(:, :, :) :: vn, w, rho, exner, theta_v
  end type

  type(prognostics) :: state(2), expected
  type(stencil_step) :: step
  character(4096) :: folder, text
  integer :: unit, nproma, cells, edges, vertices, levels, steps, number, now, new
  real(c_double) :: dtime, cfl, expected_cfl
  logical :: is_same

  call get_command_argument(1, folder)
  call get_command_argument(2, text)
  nproma = 32
  if (text /= "") read (text, *) nproma
  call start_ranks()
  write (text, "(i0)") rank
  open (newunit=unit, file=trim(folder) // "/case." // trim(text) // ".bin", access="stream", status="old", action="read")
  read (unit) cells, edges, vertices, levels, steps
  call read_routes(unit)
  call read_state(state(1))
  state(2) = state(1)

  call stencil_set_blocks("Cell", nproma, cells)
  call stencil_set_blocks("Edge", nproma, edges)
  call stencil_set_blocks("Vertex", nproma, vertices)
  call jw_init(step, file=trim(folder) // "/constants." // trim(text) // ".npz", host=exchange)

  is_same = .true.
  now = 1
  do number = 1, steps
    new = 3 - now
    read (unit) dtime, expected_cfl
    call jw_run(step, dtime=dtime, cfl=cfl, &
      current_vn=state(now)%vn, current_w=state(now)%w, current_rho=state(now)%rho, &
      current_exner=state(now)%exner, current_theta_v=state(now)%theta_v, &
      next_vn=state(new)%vn, next_w=state(new)%w, next_rho=state(new)%rho, &
      next_exner=state(new)%exner, next_theta_v=state(new)%theta_v)
    now = new
    is_same = is_same .and. cfl == expected_cfl
    if (rank == 0) print "(a, i3, a, f6.1, a, f6.3)", "step", number, " of", dtime, " s has the CFL number", cfl
  end do
  call stencil_release(step)

  call read_state(expected)
  is_same = is_same .and. same(state(now)%vn, expected%vn) .and. same(state(now)%w, expected%w) &
    .and. same(state(now)%rho, expected%rho) .and. same(state(now)%exner, expected%exner) &
    .and. same(state(now)%theta_v, expected%theta_v)
  if (.not. is_same) error stop "the results differ from Python's"
  print "(a, i0, a, i0, a, i0, a)", "rank ", rank, ": ", cells, " cells of ", levels, " levels have the bits of Python's run"
  call end_ranks()

contains

  subroutine read_state(fields)
    type(prognostics), intent(out) :: fields
    fields%vn = read_blocks(edges, levels)
    fields%w = read_blocks(cells, levels + 1)
    fields%rho = read_blocks(cells, levels)
    fields%exner = read_blocks(cells, levels)
    fields%theta_v = read_blocks(cells, levels)
  end subroutine

  ! Reads a field, level by level, into blocks. The unused end of the last block gets a value that would be noticed.
  function read_blocks(points, nlev) result(blocks)
    integer, intent(in) :: points, nlev
    real(c_double), allocatable :: blocks(:, :, :), level(:)
    integer :: k
    allocate (blocks(nproma, nlev, (points + nproma - 1) / nproma), level(points))
    do k = 1, nlev
      read (unit) level
      blocks(:, k, :) = reshape(level, [nproma, size(blocks, 3)], pad=[huge(level)])
    end do
  end function

  logical function same(a, b)
    real(c_double), intent(in) :: a(:, :, :), b(:, :, :)
    same = all(transfer(a, [0_c_int64_t]) == transfer(b, [0_c_int64_t]))
  end function

end program
