! The types and procedures that all Fortran modules from stencil-compile share. See docs/embedding.md in stencil-mlir.
!
! A procedure with an optional `status` stops the program on an error if that is absent, as `allocate` does.
! If it is compiled with OpenMP, this module runs kernels on OpenMP's threads.
module stencil_mlir
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit, output_unit
  !$ use omp_lib, only: omp_get_max_threads, omp_get_thread_num
  implicit none
  private

  public :: stencil_ok, stencil_refused, stencil_failed, stencil_message
  public :: stencil_table, stencil_bind, stencil_release
  public :: stencil_set_blocks, stencil_set_axes
  public :: stencil_check, stencil_difference, stencil_print
  public :: stencil_set_stream, stencil_set_host_fields, stencil_synchronize
  public :: stencil_decomposition, stencil_decompose, stencil_add_points, stencil_add_block, stencil_set_decomposition
  public :: stencil_step, stencil_host, stencil_host_call, stencil_host_field
  ! These names are for generated modules only.
  public :: stencil_start_step, stencil_run_step, stencil_take
  public :: stencil_argument, stencil_value, stencil_array, stencil_invoke, stencil_finish_check

  integer, parameter :: stencil_ok = 0, stencil_refused = 1, stencil_failed = 2
  integer, parameter :: max_rank = 7, type_i32 = 4, unknown_shape = -1, wrong_bounds = -2

  ! A checked copy of a neighbour table. Assignment copies the handle, so release only one of the two.
  type :: stencil_table
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! The way in which a grid is divided among MPI ranks. All ranks must create it, add to it and call programs with it
  ! together.
  type :: stencil_decomposition
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! How one output of a kernel differs from the model's.
  type :: stencil_difference
    character(:), allocatable :: name
    integer(c_int64_t) :: differing = 0           ! the number of values whose bits differ
    real(c_double) :: absolute = 0, relative = 0  ! the largest absolute error, and relative to the model's value
    integer, allocatable :: position(:)           ! the indices of the largest absolute error, if there is one
  end type

  ! The state and the results of verify mode. Pass one as `verify=`, run the model's own loops, then call the program's
  ! `_compare` subroutine.
  type :: stencil_check
    type(stencil_difference), allocatable :: fields(:)
    real(c_double) :: kernel_seconds = 0, model_seconds = 0
    logical :: is_specialized = .false.           ! false if the arguments took the slower, generic code
    type(c_ptr), private :: pending = c_null_ptr
  end type

  ! One argument of a call, laid out as C's stencil_field. A scalar or a table's handle is stored in `word`, which comes
  ! first, so the argument's address is also that value's address.
  type, bind(c) :: stencil_argument
    integer(c_int64_t) :: word
    integer(c_int32_t) :: element, rank
    integer(c_int64_t) :: axes(3, max_rank)
  end type

  ! A field that a recorded step passes to the host. It has no gaps, so `c_f_pointer` makes an array of it.
  type :: stencil_host_field
    character(:), allocatable :: name, dim  ! `dim` is the name of its first dimension
    character(:), allocatable :: element    ! f64, f32, i64, i32, i16, i8 or bool
    type(c_ptr) :: address
    integer, allocatable :: shape(:)        ! if it lies in blocks, the last axis counts those
  end type

  ! A call that was declared as the host's in Python, with the fields and the numbers among its arguments.
  type :: stencil_host_call
    character(:), allocatable :: name
    type(stencil_host_field), allocatable :: fields(:)
    real(c_double), allocatable :: numbers(:)
  end type

  abstract interface
    subroutine stencil_host(request)
      import :: stencil_host_call
      type(stencil_host_call), intent(in) :: request
    end subroutine
  end interface

  type :: host_holder
    procedure(stencil_host), pointer, nopass :: host => null()
  end type

  ! One run of a model, which the `_init` of a step's library starts. Assignment copies the handle.
  type :: stencil_step
    private
    type(c_ptr) :: handle = c_null_ptr
    type(host_holder), pointer :: holder => null()
  end type

  type, bind(c) :: c_host_field
    type(c_ptr) :: name, dim
    type(stencil_argument) :: array
  end type

  type, bind(c) :: c_host_call
    type(c_ptr) :: name, fields, numbers
    integer(c_int32_t) :: field_count, number_count
  end type

  type, bind(c) :: summary
    real(c_double) :: kernel_seconds, model_seconds
    logical(c_bool) :: is_specialized
  end type

  type, bind(c) :: difference
    integer(c_int64_t) :: differing
    real(c_double) :: absolute, relative
    integer(c_int64_t) :: rank, position(max_rank)
  end type

  ! Copies a table from host memory. Its entries count from 1, with 0 or -1 for a missing neighbour. It is one array of
  ! (rows, slots), or ICON's `idx` and `blk` with the number of rows in use. Those are (nproma, nblks, slots), or with
  ! `slots_first` (slots, nproma, nblks).
  interface stencil_bind
    module procedure bind_rows, bind_blocks
  end interface

  interface stencil_release
    module procedure release_table, release_decomposition, release_step
  end interface

  interface stencil_take
    module procedure take_logical, take_integer, take_single, take_double
  end interface

  interface stencil_value
    module procedure table_value, logical_value, integer_value, single_value, double_value
  end interface

  interface
    ! Sets the CUDA stream on which this thread's GPU programs queue their work, as acc_get_cuda_stream gives it.
    subroutine stencil_set_stream(stream) bind(c)
      import :: c_intptr_t
      integer(c_intptr_t), value :: stream
    end subroutine

    subroutine c_set_host_fields(on_host) bind(c, name="stencil_set_host_fields")
      import :: c_int
      integer(c_int), value :: on_host
    end subroutine

    subroutine c_set_threads(threads, team) bind(c, name="stencil_set_threads")
      import :: c_int, c_funptr
      integer(c_int), value :: threads
      type(c_funptr), value :: team
    end subroutine

    integer(c_int) function c_synchronize() bind(c, name="stencil_synchronize")
      import :: c_int
    end function

    type(c_ptr) function c_message() bind(c, name="stencil_message")
      import :: c_ptr
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import :: c_ptr, c_size_t
      type(c_ptr), value :: text
    end function

    integer(c_int) function c_table_create(table, entries, first) bind(c, name="stencil_table_create")
      import :: c_int, c_ptr, stencil_argument
      type(c_ptr), intent(out) :: table
      type(stencil_argument), value :: entries
      integer(c_int), value :: first
    end function

    integer(c_int) function c_table_create_blocked(table, idx, blk, rows, first) &
        bind(c, name="stencil_table_create_blocked")
      import :: c_int, c_int64_t, c_ptr, stencil_argument
      type(c_ptr), intent(out) :: table
      type(stencil_argument), value :: idx, blk
      integer(c_int64_t), value :: rows
      integer(c_int), value :: first
    end function

    integer(c_int) function c_set_blocks(dim, nproma, count) bind(c, name="stencil_set_blocks")
      import :: c_char, c_int, c_int64_t
      character(kind=c_char), intent(in) :: dim(*)
      integer(c_int64_t), value :: nproma, count
    end function

    integer(c_int) function c_set_axes(names, axes) bind(c, name="stencil_set_axes")
      import :: c_char, c_int
      character(kind=c_char), intent(in) :: names(*), axes(*)
    end function

    subroutine c_table_free(table) bind(c, name="stencil_table_free")
      import :: c_ptr
      type(c_ptr), value :: table
    end subroutine

    integer(c_int) function c_decomposition_create(handle, communicator) bind(c, name="stencil_decomposition_create")
      import :: c_int, c_ptr
      type(c_ptr), intent(out) :: handle
      integer(c_int), value :: communicator
    end function

    integer(c_int) function c_add_points(handle, dim, numbers, count, owned) bind(c, name="stencil_add_points")
      import :: c_char, c_int, c_int64_t, c_ptr
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: dim(*)
      integer(c_int64_t), intent(in) :: numbers(*)
      integer(c_int64_t), value :: count, owned
    end function

    integer(c_int) function c_add_block(handle, dim, start, after) bind(c, name="stencil_add_block")
      import :: c_char, c_int, c_int64_t, c_ptr
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: dim(*)
      integer(c_int64_t), value :: start, after
    end function

    subroutine c_set_decomposition(handle) bind(c, name="stencil_set_decomposition")
      import :: c_ptr
      type(c_ptr), value :: handle
    end subroutine

    subroutine c_decomposition_free(handle) bind(c, name="stencil_decomposition_free")
      import :: c_ptr
      type(c_ptr), value :: handle
    end subroutine

    integer(c_int) function c_call(code, pointers) bind(c, name="stencil_call")
      import :: c_int, c_ptr
      type(c_ptr), value :: code
      type(c_ptr), intent(in) :: pointers(*)
    end function

    integer(c_int) function c_step_create(code, handle, file, pointers, host, context) bind(c, name="stencil_step_create")
      import :: c_int, c_ptr, c_funptr
      type(c_ptr), value :: code, file, context
      type(c_ptr), intent(out) :: handle
      type(c_ptr), intent(in) :: pointers(*)
      type(c_funptr), value :: host
    end function

    integer(c_int) function c_step_run(code, handle, pointers) bind(c, name="stencil_step_run")
      import :: c_int, c_ptr
      type(c_ptr), value :: code, handle
      type(c_ptr), intent(in) :: pointers(*)
    end function

    subroutine c_step_free(handle) bind(c, name="stencil_step_free")
      import :: c_ptr
      type(c_ptr), value :: handle
    end subroutine

    integer(c_int) function c_verify_start(code, pointers, pending) bind(c, name="stencil_verify_start")
      import :: c_int, c_ptr
      type(c_ptr), value :: code
      type(c_ptr), intent(in) :: pointers(*)
      type(c_ptr), intent(inout) :: pending
    end function

    integer(c_int) function c_verify_finish(code, pointers, pending, times, differences) &
        bind(c, name="stencil_verify_finish")
      import :: c_int, c_ptr, summary, difference
      type(c_ptr), value :: code
      type(c_ptr), intent(in) :: pointers(*)
      type(c_ptr), intent(inout) :: pending
      type(summary), intent(out) :: times
      type(difference), intent(out) :: differences(*)
    end function
  end interface

  abstract interface
    subroutine share_of_work(job, number) bind(c)
      import :: c_int, c_ptr
      type(c_ptr), value :: job
      integer(c_int), value :: number
    end subroutine
  end interface

contains

  ! Returns the error message of this thread's last failed call. Positions in the message count from 0.
  function stencil_message() result(message)
    character(:), allocatable :: message
    call copy_text(c_message(), message)
  end function

  subroutine copy_text(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(address, letters, [c_strlen(address)])
    allocate (character(size(letters)) :: text)
    text = transfer(letters, text)
  end subroutine

  subroutine report(outcome, status)
    integer(c_int), intent(in) :: outcome
    integer, intent(out), optional :: status
    if (present(status)) then
      status = outcome
    else if (outcome /= stencil_ok) then
      write (error_unit, "(2a)") "stencil-mlir: ", stencil_message()
      error stop 1
    end if
  end subroutine

  subroutine bind_rows(table, entries, status)
    type(stencil_table), intent(inout) :: table
    integer(c_int32_t), intent(in), target :: entries(:, :)
    integer, intent(out), optional :: status
    type(c_ptr) :: at(0:3)
    integer(c_int64_t) :: extents(3)
    ! With an axis for the block, the runtime refuses a section that is one block of several.
    extents = [size(entries, 1, c_int64_t), 1_c_int64_t, size(entries, 2, c_int64_t)]
    at = c_null_ptr
    if (size(entries) > 0) then
      at = c_loc(entries(1, 1))
      at(1) = c_loc(entries(min(2, size(entries, 1)), 1))
      at(3) = c_loc(entries(1, min(2, size(entries, 2))))
    end if
    call stencil_release(table)
    call report(c_table_create(table%handle, stencil_array(type_i32, 4, extents, at), 1), status)
  end subroutine

  subroutine bind_blocks(table, idx, blk, rows, slots_first, status)
    type(stencil_table), intent(inout) :: table
    integer(c_int32_t), intent(in), target :: idx(:, :, :), blk(:, :, :)
    integer, intent(in) :: rows
    logical, intent(in), optional :: slots_first
    integer, intent(out), optional :: status
    type(stencil_argument) :: arrays(2)
    integer :: number
    arrays = [blocked_entries(idx), blocked_entries(blk)]
    do number = 1, 2
      if (.not. present(slots_first)) exit
      if (slots_first) arrays(number)%axes(:, :3) = arrays(number)%axes(:, [2, 3, 1])
    end do
    call stencil_release(table)
    call report(c_table_create_blocked(table%handle, arrays(1), arrays(2), int(rows, c_int64_t), 1), status)
  end subroutine

  type(stencil_argument) function blocked_entries(entries) result(argument)
    integer(c_int32_t), intent(in), target :: entries(:, :, :)
    type(c_ptr) :: at(0:3)
    integer :: next(3)
    at = c_null_ptr
    next = min(2, shape(entries))
    if (size(entries) > 0) then
      at(0) = c_loc(entries(1, 1, 1))
      at(1) = c_loc(entries(next(1), 1, 1))
      at(2) = c_loc(entries(1, next(2), 1))
      at(3) = c_loc(entries(1, 1, next(3)))
    end if
    argument = stencil_array(type_i32, 4, shape(entries, c_int64_t), at)
  end function

  ! Says that the `count` positions of a dimension lie in blocks of `nproma`, in this thread's calls. An `nproma` of 0
  ! ends that.
  subroutine stencil_set_blocks(dim, nproma, count, status)
    character(*), intent(in) :: dim
    integer, intent(in) :: nproma, count
    integer, intent(out), optional :: status
    call report(c_set_blocks(dim // c_null_char, int(nproma, c_int64_t), int(count, c_int64_t)), status)
  end subroutine

  ! Says in which order the axes of some blocked arrays come in this thread's calls, if the blocks are not last. For
  ! example, `names` is "rbf_coeff_1, rbf_coeff_2" and `axes` is "(:, nproma, nblks)".
  subroutine stencil_set_axes(names, axes, status)
    character(*), intent(in) :: names, axes
    integer, intent(out), optional :: status
    call report(c_set_axes(names // c_null_char, axes // c_null_char), status)
  end subroutine

  subroutine release_table(table)
    type(stencil_table), intent(inout) :: table
    call c_table_free(table%handle)
    table%handle = c_null_ptr
  end subroutine

  ! Starts a decomposition among the ranks of a communicator: an integer, or with mpi_f08 its `mpi_val`.
  subroutine stencil_decompose(decomposition, communicator, status)
    type(stencil_decomposition), intent(inout) :: decomposition
    integer, intent(in) :: communicator
    integer, intent(out), optional :: status
    call stencil_release(decomposition)
    call report(c_decomposition_create(decomposition%handle, int(communicator, c_int)), status)
  end subroutine

  ! Declares this rank's cells, edges or vertices by their global indices, which count from 1. The first `owned` are the
  ! rank's own, and the others are its halo.
  subroutine stencil_add_points(decomposition, dim, indices, owned, status)
    type(stencil_decomposition), intent(inout) :: decomposition
    character(*), intent(in) :: dim
    integer, intent(in) :: indices(:), owned
    integer, intent(out), optional :: status
    call report(c_add_points(decomposition%handle, trim(dim) // c_null_char, indices - 1_c_int64_t, &
      size(indices, kind=c_int64_t), int(owned, c_int64_t)), status)
  end subroutine

  ! Declares this rank's own indices along an axis of a structured grid, as in `do i = first, last`.
  subroutine stencil_add_block(decomposition, dim, first, last, status)
    type(stencil_decomposition), intent(inout) :: decomposition
    character(*), intent(in) :: dim
    integer, intent(in) :: first, last
    integer, intent(out), optional :: status
    call report(c_add_block(decomposition%handle, trim(dim) // c_null_char, first - 1_c_int64_t, int(last, c_int64_t)), &
      status)
  end subroutine

  ! Sets the decomposition for this thread's calls to libraries that were compiled with --ranks.
  subroutine stencil_set_decomposition(decomposition)
    type(stencil_decomposition), intent(in) :: decomposition
    call c_set_decomposition(decomposition%handle)
  end subroutine

  subroutine release_decomposition(decomposition)
    type(stencil_decomposition), intent(inout) :: decomposition
    call c_decomposition_free(decomposition%handle)
    decomposition%handle = c_null_ptr
  end subroutine

  ! Sets whether this thread's GPU programs take fields on the host, which each call copies in and out.
  subroutine stencil_set_host_fields(on_host)
    logical, intent(in) :: on_host
    call c_set_host_fields(merge(1, 0, on_host))
  end subroutine

  ! Waits for the GPU, and reports a fault in any of its work.
  subroutine stencil_synchronize(status)
    integer, intent(out), optional :: status
    call report(c_synchronize(), status)
  end subroutine

  ! Prints a finished check, by default on the standard output.
  subroutine stencil_print(check, unit)
    type(stencil_check), intent(in) :: check
    integer, intent(in), optional :: unit
    integer :: out, number
    out = output_unit
    if (present(unit)) out = unit
    if (.not. allocated(check%fields)) return
    write (out, "(2(a, f10.3), 2a)") "  kernel", 1e3 * check%kernel_seconds, " ms, model", 1e3 * check%model_seconds, &
      " ms", trim(merge("               ", " (generic code)", check%is_specialized))
    do number = 1, size(check%fields)
      associate (field => check%fields(number))
        if (field%differing == 0) then
          write (out, "(3a)") "  ", field%name, ": the same bits"
        else
          write (out, "(3a, i0, 2(a, es9.2), a, *(1x, i0))") "  ", field%name, ": ", field%differing, &
            " values differ, relative error", field%relative, ", absolute", field%absolute, " at", field%position
        end if
      end associate
    end do
  end subroutine

  type(stencil_argument) function table_value(table) result(argument)
    type(stencil_table), intent(in) :: table
    argument%word = transfer(table%handle, argument%word)
  end function

  type(stencil_argument) function logical_value(number) result(argument)
    logical, intent(in) :: number
    argument%word = merge(1, 0, number)
  end function

  type(stencil_argument) function integer_value(number) result(argument)
    integer(c_int64_t), intent(in) :: number
    argument%word = number
  end function

  type(stencil_argument) function single_value(number) result(argument)
    real(c_float), intent(in) :: number
    argument%word = transfer(number, 0_c_int32_t)
  end function

  type(stencil_argument) function double_value(number) result(argument)
    real(c_double), intent(in) :: number
    argument%word = transfer(number, argument%word)
  end function

  ! Describes an array by the addresses of its first element and of that element's neighbour along each axis. Nothing is
  ! read at those addresses, which may be on a device. If they are null, the shape is marked as unknown, unless the
  ! array is empty.
  type(stencil_argument) function stencil_array(element, bytes, extents, addresses, lower) result(argument)
    integer, intent(in) :: element, bytes
    integer(c_int64_t), intent(in) :: extents(:)
    type(c_ptr), intent(in) :: addresses(0:)
    integer, intent(in), optional :: lower(:)
    integer :: axis
    argument%word = transfer(addresses(0), argument%word)
    argument%element = element
    argument%rank = size(extents)
    if (size(extents) > max_rank .or. .not. (c_associated(addresses(0)) .or. any(extents == 0))) then
      argument%rank = unknown_shape
    else if (present(lower)) then
      if (size(lower) /= size(extents)) argument%rank = wrong_bounds
    end if
    do axis = 1, argument%rank
      argument%axes(1, axis) = 0
      if (present(lower)) argument%axes(1, axis) = lower(axis) - 1_c_int64_t
      argument%axes(2, axis) = argument%axes(1, axis) + extents(axis)
      argument%axes(3, axis) = (transfer(addresses(axis), argument%word) - argument%word) / bytes
    end do
  end function

  subroutine stencil_invoke(code, arguments, check, status)
    type(c_ptr), intent(in) :: code
    type(stencil_argument), intent(in), target :: arguments(:)
    type(stencil_check), intent(inout), optional :: check
    integer, intent(out), optional :: status
    type(c_ptr) :: pointers(size(arguments))
    call point_to(arguments, pointers)
    !$ call c_set_threads(omp_get_max_threads(), c_funloc(openmp_team))
    if (present(check)) then
      if (allocated(check%fields)) deallocate (check%fields)
      call report(c_verify_start(code, pointers, check%pending), status)
    else
      call report(c_call(code, pointers), status)
    end if
  end subroutine

  subroutine stencil_finish_check(code, outputs, names, check, status)
    type(c_ptr), intent(in) :: code
    type(stencil_argument), intent(in), target :: outputs(:)
    character(*), intent(in) :: names(:)
    type(stencil_check), intent(inout) :: check
    integer, intent(out), optional :: status
    type(c_ptr) :: pointers(size(outputs))
    type(summary) :: times
    type(difference) :: found(size(outputs))
    integer(c_int) :: outcome
    integer :: number
    call point_to(outputs, pointers)
    if (allocated(check%fields)) deallocate (check%fields)
    outcome = c_verify_finish(code, pointers, check%pending, times, found)
    call report(outcome, status)
    if (outcome /= stencil_ok) return
    check%kernel_seconds = times%kernel_seconds
    check%model_seconds = times%model_seconds
    check%is_specialized = times%is_specialized
    allocate (check%fields(size(outputs)))
    do number = 1, size(outputs)
      associate (field => check%fields(number), one => found(number))
        field%name = trim(names(number))
        field%differing = one%differing
        field%absolute = one%absolute
        field%relative = one%relative
        field%position = int(one%position(:one%rank)) + 1
      end associate
    end do
  end subroutine

  subroutine stencil_start_step(code, step, arguments, is_given, file, host, status)
    type(c_ptr), intent(in) :: code
    type(stencil_step), intent(inout) :: step
    type(stencil_argument), intent(in), target :: arguments(:)
    logical, intent(in) :: is_given(:)
    character(*), intent(in), optional :: file
    procedure(stencil_host), optional :: host
    integer, intent(out), optional :: status
    character(:, c_char), allocatable, target :: path
    type(c_ptr) :: pointers(size(arguments)), path_address, context
    type(c_funptr) :: callback
    call stencil_release(step)
    call point_to(arguments, pointers)
    where (.not. is_given) pointers = c_null_ptr
    path_address = c_null_ptr
    if (present(file)) then
      path = trim(file) // c_null_char
      path_address = c_loc(path)
    end if
    callback = c_null_funptr
    context = c_null_ptr
    if (present(host)) then
      allocate (step%holder)
      step%holder%host => host
      callback = c_funloc(call_host)
      context = c_loc(step%holder)
    end if
    call report(c_step_create(code, step%handle, path_address, pointers, callback, context), status)
  end subroutine

  subroutine stencil_run_step(code, step, arguments, status)
    type(c_ptr), intent(in) :: code
    type(stencil_step), intent(inout) :: step
    type(stencil_argument), intent(inout), target, volatile :: arguments(:)
    integer, intent(out), optional :: status
    type(c_ptr) :: pointers(size(arguments))
    call point_to(arguments, pointers)
    !$ call c_set_threads(omp_get_max_threads(), c_funloc(openmp_team))
    call report(c_step_run(code, step%handle, pointers), status)
  end subroutine

  subroutine release_step(step)
    type(stencil_step), intent(inout) :: step
    call c_step_free(step%handle)
    step%handle = c_null_ptr
    if (associated(step%holder)) deallocate (step%holder)
  end subroutine

  integer(c_int) function call_host(given, context) bind(c, name="stencil_fortran_host")
    type(c_host_call), intent(in) :: given
    type(c_ptr), value :: context
    character(4), parameter :: elements(7) = [character(4) :: "bool", "i8", "i16", "i32", "i64", "f32", "f64"]
    type(host_holder), pointer :: holder
    type(c_host_field), pointer :: fields(:)
    real(c_double), pointer :: numbers(:)
    type(stencil_host_call) :: request
    integer :: number
    call c_f_pointer(context, holder)
    call c_f_pointer(given%fields, fields, [given%field_count])
    call c_f_pointer(given%numbers, numbers, [given%number_count])
    call copy_text(given%name, request%name)
    request%numbers = numbers
    allocate (request%fields(size(fields)))
    do number = 1, size(fields)
      associate (field => request%fields(number), array => fields(number)%array)
        call copy_text(fields(number)%name, field%name)
        call copy_text(fields(number)%dim, field%dim)
        field%element = trim(elements(array%element))
        field%address = transfer(array%word, field%address)
        field%shape = int(array%axes(2, :array%rank) - array%axes(1, :array%rank))
      end associate
    end do
    call holder%host(request)
    call_host = 0
  end function

  subroutine take_logical(argument, number)
    type(stencil_argument), intent(in) :: argument
    logical, intent(out) :: number
    number = argument%word /= 0
  end subroutine

  subroutine take_integer(argument, number)
    type(stencil_argument), intent(in) :: argument
    integer(c_int64_t), intent(out) :: number
    number = argument%word
  end subroutine

  subroutine take_single(argument, number)
    type(stencil_argument), intent(in) :: argument
    real(c_float), intent(out) :: number
    number = transfer(argument%word, 0.0_c_float)
  end subroutine

  subroutine take_double(argument, number)
    type(stencil_argument), intent(in) :: argument
    real(c_double), intent(out) :: number
    number = transfer(argument%word, 0.0_c_double)
  end subroutine

  subroutine point_to(arguments, pointers)
    type(stencil_argument), intent(in), target :: arguments(:)
    type(c_ptr), intent(out) :: pointers(:)
    integer :: number
    do number = 1, size(arguments)
      pointers(number) = c_loc(arguments(number))
    end do
  end subroutine

  !$ subroutine openmp_team(threads, work, job) bind(c, name="stencil_openmp_team")
  !$   integer(c_int), value :: threads
  !$   type(c_funptr), value :: work
  !$   type(c_ptr), value :: job
  !$   procedure(share_of_work), pointer :: share
  !$   call c_f_procpointer(work, share)
  !$omp parallel num_threads(threads)
  !$   call share(job, omp_get_thread_num())
  !$omp end parallel
  !$ end subroutine

end module
