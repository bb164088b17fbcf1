! Usage: diffusion [BISECTIONS [LEVELS [ROUNDS [NPROMA]]]]. The default is the grid R2B5, 80 levels, 11 rounds of timing
! and blocks of 32 points.
program diffusion
  use sphere
  implicit none
  type(grid) :: mesh
  integer :: levels, nproma

  mesh = make_grid(argument(1, default=5))
  levels = argument(2, default=80)
  nproma = argument(4, default=32)
  print "(3(i0, a), i0)", mesh%cells, " cells, ", mesh%edges, " edges, ", levels, " levels, nproma = ", nproma
  call diffuse(mesh, nproma, blocks_for(mesh%edges, nproma), blocks_for(mesh%cells, nproma), &
               blocks_for(mesh%vertices, nproma), levels, argument(3, default=11))

contains

  integer function argument(number, default)
    integer, intent(in) :: number, default
    character(32) :: text
    integer :: status
    argument = default
    if (command_argument_count() < number) return
    call get_command_argument(number, text)
    read (text, *, iostat=status) argument
    if (status /= 0 .or. argument < 1) &
      error stop "usage: diffusion [BISECTIONS [LEVELS [ROUNDS [NPROMA]]]], each at least 1"
  end function

end program
