//! All that stencil-mlir needs of MPI and METIS. `runtime/src/ranks/communicator.rs` has the other side.
//!
//! An error of MPI ends every rank, as it does by default.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::{mem, ptr, slice};

use mpi::collective::SystemOperation;
use mpi::environment::{is_finalized, is_initialized};
use mpi::ffi;
use mpi::raw::FromRaw;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};

/// MPI counts in 32 bits, so a longer message goes in parts.
const MOST_BYTES: usize = 1 << 30;

thread_local! {
    static PENDING: RefCell<Vec<Request<'static, [u8], StaticScope>>> = const { RefCell::new(Vec::new()) };
}

unsafe extern "C" {
    fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

#[unsafe(no_mangle)]
extern "C" fn stencil_mpi_interface() -> i32 {
    2
}

/// A rank that has failed must not wait for the others, which its launcher then ends.
extern "C" fn finish(status: c_int, _: *mut c_void) {
    if status == 0 && !is_finalized() {
        // SAFETY: MPI is running, and the process is about to end.
        unsafe { ffi::MPI_Finalize() };
    }
}

/// Duplicates a communicator, or without a handle that of all ranks, and gives the rank and the number of ranks.
#[unsafe(no_mangle)]
extern "C" fn stencil_mpi_open(handle: Option<&i32>, place: &mut [i32; 2]) -> Option<Box<SimpleCommunicator>> {
    if handle.is_none() && !is_initialized() {
        mem::forget(mpi::initialize_with_threading(mpi::Threading::Serialized));
        // SAFETY: this library is never unloaded.
        unsafe { on_exit(finish, ptr::null_mut()) };
    }
    (is_initialized() && !is_finalized()).then_some(())?;
    // SAFETY: MPI is running and checks the handle, and the duplicate is ours alone.
    let all = unsafe {
        let given = handle.map_or(ffi::RSMPI_COMM_WORLD, |&handle| ffi::RSMPI_Comm_f2c(handle));
        let (mut own, mut is_between_groups) = (ffi::RSMPI_COMM_NULL, 0);
        (given != own && given != mem::zeroed() && ffi::MPI_Comm_test_inter(given, &mut is_between_groups) == 0)
            .then_some(())?;
        (is_between_groups == 0 && ffi::MPI_Comm_dup(given, &mut own) == 0).then_some(())?;
        SimpleCommunicator::from_raw(own)
    };
    *place = [all.rank(), all.size()];
    Some(Box::new(all))
}

#[unsafe(no_mangle)]
extern "C" fn stencil_mpi_close(all: Box<SimpleCommunicator>) {
    if is_finalized() {
        mem::forget(all);
    }
}

#[unsafe(no_mangle)]
extern "C" fn stencil_mpi_abort(all: &SimpleCommunicator, status: i32) {
    all.abort(status)
}

/// The bytes must stay as they are until `stencil_mpi_wait` returns. If there are none, there is no message.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_mpi_send(all: &SimpleCommunicator, peer: i32, bytes: *const u8, len: usize) {
    // SAFETY: the caller keeps them for as long as the request lives.
    let parts = unsafe { slice::from_raw_parts(bytes, len) }.chunks(MOST_BYTES);
    let requests = parts.map(|part| all.process_at_rank(peer).immediate_send(StaticScope, part));
    PENDING.with_borrow_mut(|pending| pending.extend(requests));
}

/// The bytes must be left alone until `stencil_mpi_wait` returns.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_mpi_receive(all: &SimpleCommunicator, peer: i32, bytes: *mut u8, len: usize) {
    // SAFETY: as for a send.
    let parts = unsafe { slice::from_raw_parts_mut(bytes, len) }.chunks_mut(MOST_BYTES);
    let requests = parts.map(|part| all.process_at_rank(peer).immediate_receive_into(StaticScope, part));
    PENDING.with_borrow_mut(|pending| pending.extend(requests));
}

#[unsafe(no_mangle)]
extern "C" fn stencil_mpi_wait() {
    PENDING.take().into_iter().for_each(Request::wait_without_status);
}

/// `gathered` must have room for `len` bytes from each rank.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_mpi_all_gather(all: &SimpleCommunicator, own: *const u8, len: usize, gathered: *mut u8) {
    // SAFETY: the caller vouches for both lengths.
    unsafe {
        all.all_gather_into(
            slice::from_raw_parts(own, len),
            slice::from_raw_parts_mut(gathered, len * all.size() as usize),
        )
    }
}

/// Both must have a number for each rank.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_mpi_all_to_all(all: &SimpleCommunicator, sent: *const u64, received: *mut u64) {
    let len = all.size() as usize;
    // SAFETY: the caller vouches for both lengths.
    unsafe { all.all_to_all_into(slice::from_raw_parts(sent, len), slice::from_raw_parts_mut(received, len)) }
}

/// Both must have `len` numbers.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_mpi_greatest(all: &SimpleCommunicator, own: *const u64, len: usize, greatest: *mut u64) {
    // SAFETY: the caller vouches for both lengths.
    let (own, greatest) = unsafe { (slice::from_raw_parts(own, len), slice::from_raw_parts_mut(greatest, len)) };
    all.all_reduce_into(own, greatest, SystemOperation::max());
}

/// There must be `len` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_mpi_broadcast(all: &SimpleCommunicator, root: i32, bytes: *mut u8, len: usize) {
    // SAFETY: the caller vouches for the length.
    all.process_at_rank(root).broadcast_into(unsafe { slice::from_raw_parts_mut(bytes, len) });
}

/// Gives each of a graph's `count` nodes one of `parts` owners, and says whether that succeeded. Node `n` has the
/// neighbours from `starts[n]` to `starts[n + 1]`.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_mpi_partition(
    count: usize,
    starts: *const i32,
    neighbors: *const i32,
    parts: i32,
    owners: *mut i32,
) -> bool {
    // SAFETY: the caller vouches that the lists are as long as that.
    let (starts, neighbors, owners) = unsafe {
        let starts = slice::from_raw_parts(starts, count + 1);
        (starts, slice::from_raw_parts(neighbors, starts[count] as usize), slice::from_raw_parts_mut(owners, count))
    };
    // All ranks wait for the largest part, so its excess is held to 0.3%. Small parts get more, up to METIS's usual 3%:
    // with less than ten cells to spare, its cuts are long.
    let thousandths = (10_000 * parts as usize / count.max(1)).clamp(3, 30) as i32;
    let graph = metis::Graph::new(1, parts, starts, neighbors);
    let graph = graph.map(|graph| graph.set_option(metis::option::UFactor(thousandths)));
    graph.is_ok_and(|graph| graph.part_kway(owners).is_ok())
}
