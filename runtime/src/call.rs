//! The state of one call of a compiled program, and the implementation of the functions in [`crate::abi`].

use crate::buffer::Buffer;
use crate::gpu::{GpuCall, KernelLaunch};
use crate::plan::{Chain, Halo, List, Order, Reads, Tiling};
use crate::pool::{Pool, WORKSPACE_ALIGN};
use crate::ranks::Exchanger;
use crate::threads::{MAX_THREADS, default_threads, for_each_run};
use crate::view::reciprocal;
use crate::{Arg, ArgError, Axis, Entry, Error, Executable, Param, ParamKind, Result, RunOptions, RunReport};
use crate::{Signature, Table, interrupt, streaming_stores};
use std::mem::{self, MaybeUninit};
use std::{ops::Range, ptr, sync::Arc, time::Instant};

/// The fewest points that a thread is given. With fewer, it costs more to wake the thread than it saves.
const POINTS_PER_THREAD: i64 = 2048;
/// The alignment of each thread's scratch, in bytes. Cache lines are fetched in pairs, and threads must not share one.
const SCRATCH_ALIGN: usize = 128;
/// The size of a block in a call whose fields have none. It lies far beyond every position, and leaves room for sums.
const ONE_BLOCK: u64 = 1 << 56;

static WORKSPACES: Pool<Buffer> = Pool::new();
static SCRATCH: Pool<Buffer> = Pool::new();

pub(crate) enum Mode<'a> {
    Cpu,
    Gpu(Box<GpuCall<'a>>),
    /// No kernel runs. The call only collects the positions that it requires, per parameter and axis.
    Dry(&'a mut [Vec<Range<i64>>]),
}

pub(crate) struct Call<'a> {
    executable: &'a Executable,
    args: &'a [Arg<'a>],
    options: &'a RunOptions,
    mode: Mode<'a>,
    error: Option<Error>,
    begun: bool,
    workspace: Option<Box<Buffer>>,
    /// The plans that this call's kernels read. They are held here because a table may evict them at any time.
    orders: Vec<Arc<Order>>,
    /// Each halo comes with the handle of its order, and the origin of its first list.
    halos: Vec<(usize, u64, Arc<Halo>)>,
    lines: Vec<Arc<List>>,
    pub exchanger: Option<Box<Exchanger<'a>>>,
    report: RunReport,
}

/// Returns the number of 64-bit words that a program's arguments take in the calling convention.
pub(crate) fn word_count(signature: &Signature) -> usize {
    let words = |param: &Param| match &param.kind {
        ParamKind::Scalar { .. } => 1,
        ParamKind::Field { dims, .. } => 1 + 3 * dims.len(),
        ParamKind::Table { .. } => 1 + 3 * 2 + 1,
    };
    signature.params.iter().map(words).sum()
}

/// The argument words that are still to be written.
struct Writer<'a>(&'a mut [MaybeUninit<u64>]);

impl Writer<'_> {
    #[inline]
    fn put<const N: usize>(&mut self, words: [u64; N]) {
        let (next, rest) = mem::take(&mut self.0).split_at_mut(N);
        next.copy_from_slice(&words.map(MaybeUninit::new));
        self.0 = rest;
    }

    #[inline]
    fn put_field(&mut self, origin: u64, axes: &[Axis]) {
        self.put([origin]);
        axes.iter().for_each(|axis| self.put([axis.start as u64, axis.end as u64, axis.stride as u64]));
    }
}

impl<'a> Call<'a> {
    pub fn new(executable: &'a Executable, args: &'a [Arg<'a>], options: &'a RunOptions, mode: Mode<'a>) -> Self {
        let mut report = RunReport::default();
        if options.time_kernels {
            report.kernel_seconds.resize(executable.kernels().len(), 0.0);
        }
        let (orders, halos, lines, exchanger) = Default::default();
        Self {
            executable,
            args,
            options,
            mode,
            error: None,
            begun: false,
            workspace: None,
            orders,
            halos,
            lines,
            exchanger,
            report,
        }
    }

    /// Lays the arguments out as words, and calls the host function.
    ///
    /// # Safety
    /// The arguments must have passed the signature's check, and `entry` must be safe to call on them.
    pub unsafe fn enter(&mut self, entry: Entry) -> Result<()> {
        let len = self.executable.word_count;
        // A `SmallVec` would be copied whole when it is made, which takes as long as the rest of a call.
        let (mut on_stack, mut on_heap) = ([MaybeUninit::uninit(); 512], Vec::new());
        let words = on_stack.get_mut(..len).unwrap_or_else(|| {
            on_heap.resize(len, MaybeUninit::uninit());
            &mut on_heap
        });
        let mut writer = Writer(words);
        let gpu = if let Mode::Gpu(gpu) = &self.mode { Some(gpu) } else { None };
        for arg in self.args {
            match arg {
                Arg::Scalar(value) => writer.put([value.to_bits()]),
                Arg::Field(view) => {
                    writer.put_field(gpu.map_or_else(|| view.origin(), |gpu| gpu.origin(view)), view.axes())
                }
                Arg::Table(table) => {
                    let address = match gpu {
                        Some(gpu) => gpu.table_address(table)?,
                        None => table.host_address(),
                    };
                    writer.put_field(address, &table.axes());
                    writer.put([ptr::from_ref::<Table>(table) as u64]);
                }
            }
        }
        // SAFETY: the caller vouches for `entry`, and the words follow the calling convention.
        unsafe { entry(words.as_ptr().cast(), ptr::from_mut(self).cast()) };
        Ok(())
    }

    pub fn finish(mut self) -> Result<RunReport> {
        if let Some(workspace) = self.workspace {
            WORKSPACES.put(workspace);
        }
        match (self.error, self.mode) {
            (Some(error), _) => return Err(error),
            (None, Mode::Gpu(mut gpu)) => gpu.finish(&self.executable.signature().params, &mut self.report)?,
            (None, _) => {}
        }
        Ok(self.report)
    }

    #[cold]
    pub fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    /// Returns the error for code that breaks the calling convention.
    #[cold]
    fn miscompiled(&self, what: &str) -> Error {
        Error::Check(format!("internal error: the code for `{}` {what}", self.executable.signature().name))
    }

    #[inline]
    pub fn require(&mut self, param: usize, axis: usize, needed: Range<i64>) {
        let covers = |axis: Axis| axis.start <= needed.start && needed.end <= axis.end;
        if matches!(self.mode, Mode::Dry(_)) || !self.args.get(param).and_then(|arg| arg.axis(axis)).is_some_and(covers)
        {
            self.record(param, axis, needed);
        }
    }

    /// Records a requirement in a dry run. In any other run, reports that the requirement is not met.
    #[cold]
    fn record(&mut self, param: usize, axis: usize, needed: Range<i64>) {
        let Some(available) = self.args.get(param).and_then(|arg| arg.axis(axis)) else {
            return self.fail(self.miscompiled("requires an axis that does not exist"));
        };
        if needed.is_empty() {
            return;
        }
        if let Mode::Dry(ranges) = &mut self.mode {
            let hull = &mut ranges[param][axis];
            *hull =
                if hull.end <= hull.start { needed } else { hull.start.min(needed.start)..hull.end.max(needed.end) };
        } else if self.error.is_none() {
            self.fail(self.too_small(param, axis, needed, available.range()));
        }
    }

    #[cold]
    fn too_small(&self, param: usize, axis: usize, needed: Range<i64>, available: Range<i64>) -> Error {
        let param = &self.executable.signature().params[param];
        let dim = param.kind.dim(axis).unwrap_or_default().to_owned();
        let cause = self.stray_entry(&dim, &needed, &available);
        param.error(ArgError::TooSmall { dim, needed, available, cause })
    }

    #[cold]
    pub fn read_outside(&mut self, [param, axis]: [usize; 2], position: i64, place: &str, after_stores: bool) {
        let Some(available) = self.args.get(param).and_then(|arg| arg.axis(axis)) else {
            return self.fail(self.miscompiled("reads an axis that does not exist"));
        };
        let param = &self.executable.signature().params[param];
        let dim = param.kind.dim(axis).unwrap_or_default().to_owned();
        let (needed, available) = (position..position + 1, available.range());
        let entry = self.stray_entry(&dim, &needed, &available).map(|entry| format!("; {entry}")).unwrap_or_default();
        let cause = Some(format!("it is read at {place}, and the value reaches an output{entry}"));
        let refusal = param.error(ArgError::TooSmall { dim, needed, available, cause });
        self.fail(if after_stores { Error::AfterStores(Box::new(refusal)) } else { refusal });
    }

    /// Describes, for an error message, the table entry that points furthest outside `available`. Entries within
    /// `needed` are preferred.
    fn stray_entry(&self, dim: &str, needed: &Range<i64>, available: &Range<i64>) -> Option<String> {
        let params = self.executable.signature().params.iter();
        let tables = params.zip(self.args).filter_map(|(param, arg)| match (&param.kind, arg) {
            (ParamKind::Table { target, .. }, Arg::Table(table)) if target == dim => Some((&param.name, *table)),
            _ => None,
        });
        let entries = tables.flat_map(|(name, table)| {
            let places = (0..table.rows()).flat_map(|row| (0..table.width()).map(move |slot| (row, slot)));
            places.filter_map(move |(row, slot)| Some((name, row, slot, table.neighbor(row as i64, slot)?)))
        });
        let strays = entries.filter(|(.., entry)| !available.contains(entry));
        let (name, row, slot, entry) = strays.min_by_key(|&(.., entry)| {
            let distance = entry.abs_diff(available.start).min(entry.abs_diff(available.end));
            (!needed.contains(&entry), std::cmp::Reverse(distance))
        })?;
        Some(format!("row {row}, slot {slot} of table `{name}` is {entry}"))
    }

    fn gpu(&self) -> Option<&GpuCall<'a>> {
        if let Mode::Gpu(gpu) = &self.mode { Some(gpu) } else { None }
    }

    /// Plans the order of a kernel's tiles. Returns the origin of the order's list and a handle for [`Self::halo`], or
    /// `None` if no kernel will read the list.
    pub fn order(&mut self, table: &Table, tiling: Tiling) -> Option<[u64; 2]> {
        (self.error.is_none() && !matches!(self.mode, Mode::Dry(_)) && !tiling.rows.is_empty()).then_some(())?;
        let planned = table.order(tiling).and_then(|order| Ok((order.firsts.origin(self.gpu())?, order)));
        let (origin, order) = planned.map_err(|error| self.fail(error)).ok()?;
        self.orders.push(order);
        Some([origin, self.orders.len() as u64])
    }

    /// Plans the neighbours that each tile of an order computes, and writes the origin of each of the plan's lists to
    /// `origins`. It writes nothing if no kernel will read the lists.
    pub fn halo(&mut self, order: usize, reads: &Reads, origins: &mut [u64]) {
        let Some(tiles) = self.orders.get(order.wrapping_sub(1)) else { return };
        let planned = tiles.halo(reads).and_then(|halo| {
            for (origin, list) in origins.iter_mut().zip(halo.lists()) {
                *origin = list.origin(self.gpu())?;
            }
            Ok(halo)
        });
        match planned {
            Ok(halo) => self.halos.push((order, origins[0], halo)),
            Err(error) => self.fail(error),
        }
    }

    /// Returns the halo that this call has planned for an order, and whose first list has the given origin.
    pub fn planned_halo(&self, order: usize, origin: u64) -> Option<Arc<Halo>> {
        self.halos.iter().find(|known| (known.0, known.1) == (order, origin)).map(|known| known.2.clone())
    }

    /// Plans the neighbours that each tile of `tiling` prefetches, and returns the origin of their list. Returns `None`
    /// if no kernel will read it.
    pub fn lines(&mut self, tiling: Tiling, chains: &[Chain]) -> Option<u64> {
        let [_, order] = self.order(chains.first()?.first()?.0, tiling)?;
        let planned = self.orders[order as usize - 1].lines(chains).and_then(|list| Ok((list.origin(None)?, list)));
        let (origin, list) = planned.map_err(|error| self.fail(error)).ok()?;
        self.lines.push(list);
        Some(origin)
    }

    /// Returns the maximum number of CPU threads that a kernel may use.
    pub fn threads(&self) -> usize {
        self.options.threads.unwrap_or_else(default_threads).clamp(1, MAX_THREADS)
    }

    /// Returns the size of the arguments' blocks, followed by its [`reciprocal`]. Without blocks, the size lies beyond
    /// every position.
    pub fn block_size(&self) -> [u64; 3] {
        let size = |arg: &Arg| if let Arg::Field(view) = arg { Some(view.blocks()?.size) } else { None };
        self.args.iter().find_map(size).map_or([ONE_BLOCK, 0, 0], |size| {
            let [factor, shift] = reciprocal(size);
            [size as u64, factor, shift]
        })
    }

    /// Returns the elements that each block adds to an offset in a field, which are 0 if it has no blocks.
    pub fn block_jump(&self, param: usize) -> i64 {
        let Some(Arg::Field(view)) = self.args.get(param) else { return 0 };
        view.blocks().map_or(0, |blocks| blocks.jump(view.axes()))
    }

    pub fn multiprocessors(&self) -> u32 {
        self.gpu().map_or(1, |gpu| gpu.device().multiprocessors())
    }

    /// Returns the most shared memory for each of `blocks` blocks on a multiprocessor. A dry run has no limit.
    pub fn shared_bytes(&self, blocks: u32) -> u32 {
        self.gpu().map_or(u32::MAX, |gpu| gpu.device().shared_bytes(blocks))
    }

    pub fn begin(&mut self, bytes: i64) -> *mut u8 {
        if self.error.is_some() || matches!(self.mode, Mode::Dry(_)) {
            return ptr::null_mut();
        }
        self.workspace(bytes).unwrap_or_else(|error| {
            self.fail(error);
            ptr::null_mut()
        })
    }

    fn workspace(&mut self, bytes: i64) -> Result<*mut u8> {
        if mem::replace(&mut self.begun, true) {
            return Err(self.miscompiled("begins twice"));
        }
        let bytes = self.size(bytes)?;
        self.report.workspace_bytes = bytes;
        let address = match &mut self.mode {
            Mode::Gpu(gpu) => gpu.begin(bytes)?.map(|address| address as *mut u8),
            _ if bytes == 0 => None,
            _ => Some(self.workspace.insert(WORKSPACES.take_at_least(bytes)?).as_ptr()),
        };
        Ok(address.unwrap_or(ptr::without_provenance_mut(WORKSPACE_ALIGN)))
    }

    fn size(&self, bytes: i64) -> Result<usize> {
        usize::try_from(bytes).map_err(|_| {
            let program = &self.executable.signature().name;
            Error::Check(format!("the temporaries of `{program}` are too large: their size overflows to {bytes} bytes"))
        })
    }

    /// Tells whether a loop may run another iteration.
    ///
    /// # Safety
    /// `condition` must be null or in the workspace.
    pub unsafe fn next_iteration(&mut self, condition: *const u8) -> bool {
        interrupt::poll().unwrap_or_else(|error| self.fail(error));
        let holds = match &mut self.mode {
            _ if self.error.is_some() => Ok(false),
            // SAFETY: the caller vouches for the address.
            Mode::Gpu(gpu) => unsafe { gpu.next_iteration(condition as u64) },
            // SAFETY: the caller vouches for the address, and no kernel is running.
            _ => Ok(unsafe { condition.as_ref() }.is_none_or(|&byte| byte != 0)),
        };
        holds.map_err(|error| self.fail(error)).unwrap_or(false)
    }

    /// Reads a word that the kernels so far have written, or returns 0 after an error.
    ///
    /// # Safety
    /// `address` must be in the workspace.
    pub unsafe fn fetch(&mut self, address: *const i64) -> i64 {
        let word = match &mut self.mode {
            _ if self.error.is_some() => Ok(0),
            // SAFETY: the caller vouches for the address.
            Mode::Gpu(gpu) => unsafe { gpu.fetch(address as u64) },
            // SAFETY: the caller vouches for the address, and no kernel is running.
            _ => Ok(unsafe { address.read() }),
        };
        word.map_err(|error| self.fail(error)).unwrap_or(0)
    }

    /// Does one step of an exchange with other ranks, unless the call has already failed.
    pub fn with_ranks(&mut self, work: impl FnOnce(&mut Exchanger<'a>, Option<&mut GpuCall<'a>>) -> Result<()>) {
        let outcome = match (&mut self.exchanger, &mut self.mode) {
            _ if self.error.is_some() => Ok(()),
            (Some(exchanger), Mode::Gpu(gpu)) => work(exchanger, Some(gpu)),
            (Some(exchanger), _) => work(exchanger, None),
            (None, _) => Err(Error::Check("this is the program of one rank, which needs a decomposition".to_owned())),
        };
        outcome.unwrap_or_else(|error| self.fail(error));
    }

    /// Tells whether a kernel may run now, and records an error if the compiled code asks too early.
    fn admit(&mut self, kernel: usize) -> bool {
        if !self.begun || kernel >= self.executable.kernels().len() {
            self.fail(self.miscompiled("runs a kernel that is not listed, or runs it before its checks end"));
        }
        self.error.is_none()
    }

    pub fn parallel(
        &mut self,
        kernel: usize,
        tiles: i64,
        points: i64,
        scratch_bytes: i64,
        body: impl Fn(i64, i64, *mut u8) + Sync,
    ) {
        if !self.admit(kernel) || tiles <= 0 {
            return;
        }
        let threads = (points / POINTS_PER_THREAD).min(tiles).clamp(1, self.threads() as i64) as usize;
        let (scratch, pitch) = match self.scratch(threads, scratch_bytes) {
            Ok(scratch) => scratch,
            Err(error) => return self.fail(error),
        };
        let base = scratch.as_ref().map_or(SCRATCH_ALIGN, |buffer| buffer.as_ptr() as usize);
        let start = self.options.time_kernels.then(Instant::now);
        let run = |thread: usize, run: Range<u64>| {
            body(run.start as i64, run.end as i64, (base + thread * pitch) as *mut u8);
            streaming_stores::fence();
        };
        match self.options.lent_threads {
            Some(lent) if threads > 1 => lent.for_each_run(threads, tiles as u64, &run),
            _ => for_each_run(threads, tiles as u64, &run),
        }
        if let Some(start) = start {
            self.report.kernel_seconds[kernel] += start.elapsed().as_secs_f64();
        }
        if let Some(scratch) = scratch {
            SCRATCH.put(scratch);
        }
        if interrupt::has_stopped() {
            self.fail(Error::Interrupted);
        }
    }

    /// Returns scratch memory for all threads, and the distance in bytes from one thread's part to the next.
    fn scratch(&self, threads: usize, bytes: i64) -> Result<(Option<Box<Buffer>>, usize)> {
        let pitch = self.size(bytes)?.next_multiple_of(SCRATCH_ALIGN);
        Ok(((pitch > 0).then(|| SCRATCH.take_at_least(pitch.saturating_mul(threads))).transpose()?, pitch))
    }

    /// Queues a GPU kernel, unless the call has already failed or the grid is empty.
    ///
    /// # Safety
    /// The launch must have all of the kernel's parameters, and the kernel must stay within the call's memory.
    pub unsafe fn launch(&mut self, launch: KernelLaunch<'_>) {
        if !self.admit(launch.kernel) || launch.grid.iter().any(|&blocks| blocks <= 0) {
            return;
        }
        let launched = match &mut self.mode {
            // SAFETY: the caller vouches for the kernel and its parameters.
            Mode::Gpu(gpu) => unsafe { gpu.launch(launch) },
            _ => Err(self.miscompiled("launches a GPU kernel, but has no PTX")),
        };
        if let Err(error) = launched {
            self.fail(error);
        }
    }
}
