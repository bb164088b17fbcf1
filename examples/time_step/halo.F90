! The model's own halo exchange, on arrays of (nproma, nlev, nblks). The library calls it back.
module halo
  use, intrinsic :: iso_c_binding
#ifdef WITH_MPI
  use mpi_f08
#endif
  use stencil_mlir
  implicit none
  private
  public :: start_ranks, end_ranks, read_routes, exchange, rank

  ! The points that go to one other rank, and those that come from it, counted from 0.
  type :: route
    integer, allocatable :: sent(:), received(:)
  end type

  character(6), parameter :: locations(3) = [character(6) :: "Cell", "Edge", "Vertex"]
  type(route), allocatable :: routes(:, :)
  integer, protected :: rank = 0
  integer :: ranks = 1

contains

  subroutine start_ranks()
#ifdef WITH_MPI
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
#endif
  end subroutine

  subroutine end_ranks()
#ifdef WITH_MPI
    call MPI_Finalize()
#endif
  end subroutine

  subroutine read_routes(unit)
    integer, intent(in) :: unit
    integer :: location, other, sent, received
    allocate (routes(0:ranks - 1, size(locations)))
    do location = 1, size(locations)
      do other = 0, ranks - 1
        read (unit) sent, received
        allocate (routes(other, location)%sent(sent), routes(other, location)%received(received))
        read (unit) routes(other, location)%sent, routes(other, location)%received
      end do
    end do
  end subroutine

  ! ICON4Py starts some exchanges early and waits for them in a call without fields. This one waits at once.
  subroutine exchange(request)
    type(stencil_host_call), intent(in) :: request
    real(c_double), pointer :: array(:, :, :)
    integer :: number, location, other
    do number = 1, size(request%fields)
      call c_f_pointer(request%fields(number)%address, array, request%fields(number)%shape)
      location = findloc(locations == request%fields(number)%dim, .true., 1)
      do other = 0, ranks - 1
        if (other /= rank) call exchange_with(other, routes(other, location), array)
      end do
    end do
  end subroutine

  subroutine exchange_with(other, way, array)
    integer, intent(in) :: other
    type(route), intent(in) :: way
    real(c_double), intent(inout) :: array(0:, :, 0:)
    real(c_double), allocatable :: sent(:, :), received(:, :)
    integer :: number, nproma
    nproma = size(array, 1)
    allocate (sent(size(array, 2), size(way%sent)), received(size(array, 2), size(way%received)))
    do number = 1, size(way%sent)
      sent(:, number) = array(mod(way%sent(number), nproma), :, way%sent(number) / nproma)
    end do
#ifdef WITH_MPI
    call MPI_Sendrecv(sent, size(sent), MPI_DOUBLE_PRECISION, other, 0, received, size(received), MPI_DOUBLE_PRECISION, &
      other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
#endif
    do number = 1, size(way%received)
      array(mod(way%received(number), nproma), :, way%received(number) / nproma) = received(:, number)
    end do
  end subroutine

end module
