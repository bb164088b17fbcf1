//! The C interface between compiled code and the runtime. `docs/runtime.md` describes the calling convention.
//!
//! None of these functions unwinds. A failure is recorded in the [`Launch`]. Only the first is kept, and no kernel runs
//! after it.

use crate::call::Call;
use crate::gpu::KernelLaunch;
use crate::plan::{Chain, Reads, Route, Tiling};
use crate::ranks::SharedField;
use crate::{Table, interrupt, streaming_stores};
use smallvec::SmallVec;
use std::ffi::{CStr, c_char, c_void};
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};

/// The state of one call, opaque to compiled code.
#[repr(C)]
pub struct Launch {
    _opaque: [u8; 0],
}

/// A compiled program's host function.
pub type Entry = unsafe extern "C" fn(args: *const u64, launch: *mut Launch);

/// A CPU kernel, which computes the tiles `first..end`.
pub type Body = unsafe extern "C" fn(env: *const u8, first: i64, end: i64, scratch: *mut u8);

/// Returns the name and address of every function that compiled code may call.
pub fn symbols() -> Vec<(&'static str, *const c_void)> {
    macro_rules! named {
        ($($function:ident),*) => { [$((stringify!($function), $function as *const c_void)),*] };
    }
    Vec::from(named![
        stencil_rt_require,
        stencil_rt_check,
        stencil_rt_table_range,
        stencil_rt_order,
        stencil_rt_halo,
        stencil_rt_lines,
        stencil_rt_outgrows_cache,
        stencil_rt_threads,
        stencil_rt_block_size,
        stencil_rt_block_jump,
        stencil_rt_multiprocessors,
        stencil_rt_shared_bytes,
        stencil_rt_begin,
        stencil_rt_next_turn,
        stencil_rt_interrupt_flag,
        stencil_rt_is_interrupted,
        stencil_rt_fetch,
        stencil_rt_read_outside,
        stencil_rt_fail_after_stores,
        stencil_rt_share,
        stencil_rt_exchange,
        stencil_rt_wait,
        stencil_rt_parallel,
        stencil_rt_launch,
        stencil_rt_launch_shared
    ])
}

/// Returns the call that an opaque `Launch` pointer stands for.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given, used on that thread.
unsafe fn call<'a>(launch: *mut Launch) -> &'a mut Call<'a> {
    // SAFETY: `Call::enter` made the pointer from its exclusive reference.
    unsafe { &mut *launch.cast() }
}

/// Records an error unless `lo..hi` lies within axis `axis` of parameter `param`.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_require(launch: *mut Launch, param: i64, axis: i64, lo: i64, hi: i64) {
    // SAFETY: the caller vouches for `launch`.
    unsafe { call(launch) }.require(param as usize, axis as usize, lo..hi);
}

/// Records `message` as an error if `ok` is zero.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given, and `message` a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_check(launch: *mut Launch, ok: i64, message: *const c_char) {
    if ok == 0 {
        // SAFETY: the caller vouches for both pointers.
        let (call, message) = unsafe { (call(launch), CStr::from_ptr(message)) };
        call.fail(crate::Error::Check(message.to_string_lossy().into_owned()));
    }
}

/// Writes [`Table::target_range`] of the rows `lo..hi` to `out`. A `slot` of -1 means all slots.
///
/// # Safety
/// `table` must be a handle from the running [`Entry`]'s arguments, and `out` writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_table_range(table: i64, lo: i64, hi: i64, slot: i64, out: *mut [i64; 2]) {
    // SAFETY: a handle is the address of a table that the call borrows.
    let table = unsafe { &*(table as *const Table) };
    let range = table.target_range(lo..hi, (slot != -1).then_some(slot as usize));
    // SAFETY: the caller vouches for `out`.
    unsafe { out.write([range.start, range.end]) };
}

/// Plans the order in which to visit the tiles of `size` rows that cover `lo..hi`, so that each group of `cluster`
/// consecutive tiles shares many neighbours in `table`. Writes the origin of the list of tiles, and a handle for
/// [`stencil_rt_halo`], to `out`.
///
/// # Safety
/// `launch` and `table` must be from the running [`Entry`], and `out` writable. `size` must be positive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_order(
    launch: *mut Launch,
    table: i64,
    lo: i64,
    hi: i64,
    size: i64,
    cluster: i64,
    out: *mut [u64; 2],
) {
    // SAFETY: the caller vouches for the pointers, and a handle is the address of a table that the call borrows.
    unsafe {
        let order = call(launch).order(&*(table as *const Table), Tiling { rows: lo..hi, size, cluster });
        out.write(order.unwrap_or_default());
    }
}

/// Plans which neighbours within `lo..hi` each tile of `order` computes into a buffer of `capacity` slots. The buffer's
/// contents last for `patch` tiles.
///
/// `steps` describes `chains` chains of table lookups, as for [`stencil_rt_lines`]. A chain starts from a tile's rows,
/// unless its first slot is -1. It then starts from the neighbours of an earlier halo of `order`, and the origin of that
/// halo's first list stands for the handle. The origins of the plan's `3 + chains` lists are written to `out`.
///
/// # Safety
/// `launch`, `order` and the tables must be from the running [`Entry`], and `steps` and `out` as described.
/// `patch` must be positive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_halo(
    launch: *mut Launch,
    order: i64,
    patch: i64,
    capacity: i64,
    lo: i64,
    hi: i64,
    chains: i64,
    steps: *const i64,
    out: *mut u64,
) {
    // SAFETY: the caller vouches for the pointers.
    unsafe {
        let (call, order, count) = (call(launch), order as usize, 3 + chains as usize);
        out.write_bytes(0, count);
        let route = |(outer, chain)| match outer {
            Some(origin) => Some(Route { outer: Some(call.planned_halo(order, origin)?), chain }),
            None => Some(Route { outer: None, chain }),
        };
        // An outer halo has no plan only if no kernel will read it, and then none reads this one either.
        let Some(routes) = read_chains(chains, steps).map(route).collect() else { return };
        call.halo(order, &Reads { patch, capacity, within: lo..hi, routes }, slice::from_raw_parts_mut(out, count));
    }
}

/// Plans which neighbours a CPU kernel prefetches for each block of `size` rows within `lo..hi`, and writes the origin
/// of their list to `out`.
///
/// `steps` describes `chains` chains of table lookups. Each is its length, followed by a table's handle and a slot for
/// each lookup.
///
/// # Safety
/// `launch` and the tables must be from the running [`Entry`], and `steps` and `out` as described.
/// `size` must be positive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_lines(
    launch: *mut Launch,
    lo: i64,
    hi: i64,
    size: i64,
    chains: i64,
    steps: *const i64,
    out: *mut u64,
) {
    // SAFETY: the caller vouches for the pointers.
    unsafe {
        let chains: SmallVec<[_; 8]> = read_chains(chains, steps).map(|(_, chain)| chain).collect();
        let origin = call(launch).lines(Tiling { rows: lo..hi, size, cluster: 0 }, &chains);
        out.write(origin.unwrap_or_default());
    }
}

/// Reads `count` chains of table lookups, each with the origin that identifies the halo that it starts from, if any.
///
/// # Safety
/// `steps` must be as [`stencil_rt_halo`] describes it, for as long as the iterator is used.
unsafe fn read_chains<'a>(count: i64, mut steps: *const i64) -> impl Iterator<Item = (Option<u64>, Chain<'a>)> {
    // SAFETY: the caller vouches for `steps`.
    let mut next = move || unsafe {
        steps = steps.add(1);
        steps.sub(1).read()
    };
    (0..count).map(move |_| {
        let (mut outer, mut chain) = (None, Chain::new());
        for _ in 0..next() {
            match (next(), next()) {
                (origin, -1) => outer = Some(origin as u64),
                // SAFETY: a handle is the address of a table that the call borrows.
                (handle, slot) => chain.push((unsafe { &*(handle as *const Table) }, slot as usize)),
            }
        }
        (outer, chain)
    })
}

/// Returns 1 if a CPU kernel that touches `bytes` bytes should use streaming stores, and otherwise 0.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_outgrows_cache(launch: *mut Launch, bytes: i64) -> i64 {
    // SAFETY: the caller vouches for `launch`.
    streaming_stores::outgrows_cache(bytes, unsafe { call(launch) }.threads()).into()
}

/// Returns the maximum number of threads that the call's CPU kernels run on.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_threads(launch: *mut Launch) -> i64 {
    // SAFETY: the caller vouches for `launch`.
    unsafe { call(launch) }.threads() as i64
}

/// Writes the size of the arguments' blocks to `out`, and then a factor and a shift that divide a position by it.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given, and `out` must be writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_block_size(launch: *mut Launch, out: *mut [u64; 3]) {
    // SAFETY: the caller vouches for `launch` and `out`.
    unsafe { out.write(call(launch).block_size()) }
}

/// Returns the elements that each block adds to an offset in parameter `param`, beyond what its strides give.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_block_jump(launch: *mut Launch, param: i64) -> i64 {
    // SAFETY: the caller vouches for `launch`.
    unsafe { call(launch) }.block_jump(param as usize)
}

/// Returns the number of multiprocessors of the call's GPU.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_multiprocessors(launch: *mut Launch) -> i64 {
    // SAFETY: the caller vouches for `launch`.
    unsafe { call(launch) }.multiprocessors().into()
}

/// Returns the most bytes of shared memory that a block can have on the call's GPU, if `blocks` blocks are to share a
/// multiprocessor.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_shared_bytes(launch: *mut Launch, blocks: i64) -> i64 {
    // SAFETY: the caller vouches for `launch`.
    unsafe { call(launch) }.shared_bytes(blocks as u32).into()
}

/// Ends the checks. Returns null if the host function must return at once; otherwise a 256-byte aligned
/// workspace of `bytes` bytes, with any contents, in the memory that the kernels use.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_begin(launch: *mut Launch, bytes: i64) -> *mut u8 {
    // SAFETY: the caller vouches for `launch`.
    unsafe { call(launch) }.begin(bytes)
}

/// Returns 1 if a loop may run another iteration, and otherwise 0. It may if nothing has failed, and `condition` is
/// null or points to a byte that is not zero once the kernels so far have run.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given, and `condition` null or in its workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_next_turn(launch: *mut Launch, condition: *const u8) -> i64 {
    // SAFETY: the caller vouches for both pointers.
    unsafe { call(launch).next_iteration(condition) }.into()
}

/// Returns the flag that the loops in this call's CPU kernels pass to [`stencil_rt_is_interrupted`].
#[unsafe(no_mangle)]
pub extern "C" fn stencil_rt_interrupt_flag() -> *const AtomicBool {
    interrupt::watch()
}

/// Returns 1 if the call was interrupted and the kernel must return at once, and otherwise 0. Any of the kernel's
/// threads may call this.
///
/// # Safety
/// `flag` must be what [`stencil_rt_interrupt_flag`] gave the running [`Entry`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_is_interrupted(flag: *const AtomicBool) -> i64 {
    // SAFETY: the flag outlives the call.
    (interrupt::poll().is_err() || unsafe { &*flag }.load(Ordering::Relaxed)).into()
}

/// Returns the word at `address` once the kernels so far have run, or 0 after an error.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given, and `address` in its workspace.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_fetch(launch: *mut Launch, address: *const i64) -> i64 {
    // SAFETY: the caller vouches for both pointers.
    unsafe { call(launch).fetch(address) }
}

/// Records the error for a read outside axis `axis` of parameter `param`, whose value would reach an output.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given, `position` in its workspace, and `place` a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_read_outside(
    launch: *mut Launch,
    param: i64,
    axis: i64,
    position: *const i64,
    place: *const c_char,
    after_stores: i64,
) {
    // SAFETY: the caller vouches for the three pointers.
    let (position, place, call) = unsafe { (call(launch).fetch(position), CStr::from_ptr(place), call(launch)) };
    call.read_outside([param as usize, axis as usize], position, &place.to_string_lossy(), after_stores != 0);
}

/// Records `message` as the error of a check that has failed after stores.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given, and `message` a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_fail_after_stores(launch: *mut Launch, message: *const c_char) {
    // SAFETY: the caller vouches for both pointers.
    let (call, message) = unsafe { (call(launch), CStr::from_ptr(message)) };
    call.fail(crate::Error::AfterStores(Box::new(crate::Error::Check(message.to_string_lossy().into_owned()))));
}

/// Adds a field to the next exchange with the other ranks. The `count` words at `words` describe the field.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given, and the field a writable one of that call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_share(launch: *mut Launch, words: *const i64, count: i64) {
    // SAFETY: the caller vouches for the pointers and the field, and the call uses the field only between its kernels.
    let (call, field) = unsafe { (call(launch), SharedField::read(slice::from_raw_parts(words, count as usize))) };
    call.with_ranks(|exchanger, _| exchanger.add(field));
}

/// Starts exchanging the fields that [`stencil_rt_share`] has added.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_exchange(launch: *mut Launch) {
    // SAFETY: the caller vouches for `launch`.
    unsafe { call(launch) }.with_ranks(|exchanger, gpu| exchanger.start(gpu));
}

/// Waits for the exchange that [`stencil_rt_exchange`] started, and writes what was received into the fields.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_wait(launch: *mut Launch) {
    // SAFETY: the caller vouches for `launch`.
    unsafe { call(launch) }.with_ranks(|exchanger, gpu| exchanger.wait(gpu));
}

/// Runs `body` over the tiles `0..tiles`, which hold `points` points in all, and returns when they are done.
/// Each thread has `scratch_bytes` of 64-byte aligned scratch, with any contents.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given. It must be safe to call `body` with `env` on
/// disjoint runs of tiles from several threads at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_parallel(
    launch: *mut Launch,
    kernel: i64,
    body: Body,
    env: *const u8,
    tiles: i64,
    points: i64,
    scratch_bytes: i64,
) {
    let env = env as usize;
    // SAFETY: the caller vouches for `body` and `env`, and `parallel` hands out each tile once.
    let run = |first, end, scratch| unsafe { body(env as *const u8, first, end, scratch) };
    // SAFETY: the caller vouches for `launch`.
    unsafe { call(launch) }.parallel(kernel as usize, tiles, points, scratch_bytes, run);
}

/// Queues PTX kernel number `kernel` on a grid of `gx * gy * gz` blocks of `bx * by * bz` threads, with the
/// `words` 8-byte parameters at `env`. An empty grid does nothing.
///
/// # Safety
/// `launch` must be the one that the running [`Entry`] was given. `env` must hold all of the kernel's parameters,
/// and the kernel must stay within the call's memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_launch(
    launch: *mut Launch,
    kernel: i64,
    gx: i64,
    gy: i64,
    gz: i64,
    bx: i64,
    by: i64,
    bz: i64,
    env: *const u64,
    words: i64,
) {
    // SAFETY: the caller vouches for the pointers and for the kernel.
    unsafe { stencil_rt_launch_shared(launch, kernel, gx, gy, gz, bx, by, bz, env, words, 0) }
}

/// Queues a kernel as [`stencil_rt_launch`] does, with `shared_bytes` of dynamic shared memory for each block.
///
/// # Safety
/// The conditions of [`stencil_rt_launch`] must hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stencil_rt_launch_shared(
    launch: *mut Launch,
    kernel: i64,
    gx: i64,
    gy: i64,
    gz: i64,
    bx: i64,
    by: i64,
    bz: i64,
    env: *const u64,
    words: i64,
    shared_bytes: i64,
) {
    // A size that does not fit becomes one that the driver refuses.
    let shared_bytes = u32::try_from(shared_bytes).unwrap_or(u32::MAX);
    let (grid, block) = ([gx, gy, gz], [bx, by, bz]);
    // SAFETY: the caller vouches for the pointers and for the kernel.
    unsafe {
        let params = if words > 0 { slice::from_raw_parts(env, words as usize) } else { &[] };
        call(launch).launch(KernelLaunch { kernel: kernel as usize, grid, block, shared_bytes, params });
    }
}
