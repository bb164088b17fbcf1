//! All that stencil-mlir needs of MPI and METIS, for one thread to call. `driver/src/ranks/world.rs` has the other side.
//!
//! An error of MPI ends every rank, as it does by default.

use std::cell::RefCell;
use std::slice;

use mpi::environment::Universe;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};

thread_local! {
    static UNIVERSE: RefCell<Option<Universe>> = const { RefCell::new(None) };
    static PENDING: RefCell<Vec<Request<'static, [u8], StaticScope>>> = const { RefCell::new(Vec::new()) };
}

/// Gives the version of this interface, the rank and the number of ranks.
#[unsafe(no_mangle)]
extern "C" fn stencil_mpi_start(facts: &mut [i32; 3]) {
    UNIVERSE.set(mpi::initialize_with_threading(mpi::Threading::Funneled).map(|(universe, _)| universe));
    *facts = [1, SimpleCommunicator::world().rank(), SimpleCommunicator::world().size()];
}

#[unsafe(no_mangle)]
extern "C" fn stencil_mpi_finish() {
    UNIVERSE.take();
}

#[unsafe(no_mangle)]
extern "C" fn stencil_mpi_abort(status: i32) {
    SimpleCommunicator::world().abort(status)
}

/// The bytes must stay as they are until `stencil_mpi_wait` returns.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_mpi_send(peer: i32, bytes: *const u8, len: usize) {
    // SAFETY: the caller keeps them for as long as the request lives.
    let bytes = unsafe { slice::from_raw_parts(bytes, len) };
    let request = SimpleCommunicator::world().process_at_rank(peer).immediate_send(StaticScope, bytes);
    PENDING.with_borrow_mut(|pending| pending.push(request));
}

/// The bytes must be left alone until `stencil_mpi_wait` returns.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_mpi_receive(peer: i32, bytes: *mut u8, len: usize) {
    // SAFETY: as for a send.
    let bytes = unsafe { slice::from_raw_parts_mut(bytes, len) };
    let request = SimpleCommunicator::world().process_at_rank(peer).immediate_receive_into(StaticScope, bytes);
    PENDING.with_borrow_mut(|pending| pending.push(request));
}

#[unsafe(no_mangle)]
extern "C" fn stencil_mpi_wait() {
    PENDING.take().into_iter().for_each(Request::wait_without_status);
}

/// `all` must have room for `len` bytes from each rank.
#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_mpi_all_gather(own: *const u8, len: usize, all: *mut u8) {
    let world = SimpleCommunicator::world();
    // SAFETY: the caller vouches for both lengths.
    let (own, all) =
        unsafe { (slice::from_raw_parts(own, len), slice::from_raw_parts_mut(all, len * world.size() as usize)) };
    world.all_gather_into(own, all);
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
    metis::Graph::new(1, parts, starts, neighbors).is_ok_and(|graph| graph.part_kway(owners).is_ok())
}
