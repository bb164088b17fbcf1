//! Places the temporaries of a sweep kernel in its blocks' shared memory, and checks that a GPU has enough of it for
//! halos.
//!
//! The number of levels and the device are often known only in a call. The host function then tests whether a block's
//! columns fit, and the kernel selects each temporary's origin and strides: in shared memory if they do, and otherwise
//! in the workspace, at full size. So one copy of the code serves both cases.

use std::cmp::Reverse;

use stencil_dialects::prelude::*;

use super::Host;
use super::storage::Storage;
use super::temporaries::{Arena, product};
use crate::analysis::sum::extent;
use crate::rewrite::low_level::{LowLevel, memory_type};
use crate::target::gpu::{LEAST_BLOCKS, STATIC_SHARED_BYTES};

/// The layout of a sweep kernel's temporaries in the shared memory of one block.
pub struct OnChip {
    buffers: Vec<Buffer>,
    bytes: Value,
    /// The condition that the buffers are used, and not the workspace.
    fits: Value,
}

struct Buffer {
    field: Value,
    /// The temporary's full domain, from the slowest dimension to the contiguous one.
    domain: Domain,
    /// The offset of the first element, in bytes.
    offset: Value,
    /// The strides in elements, in the order of the domain. `None` stands for 1.
    strides: Vec<Option<Value>>,
}

impl Host<'_> {
    /// Emits at `setup` what decides the kernels' use of shared memory. Removes from `allocs` the temporaries that
    /// never need the workspace, and has the others take room there only in calls where they do.
    pub(super) fn plan_shared_memory(
        &mut self,
        setup: Builder,
        kernels: &[ops::Kernel],
        allocs: &mut Vec<ops::Alloc>,
    ) -> Result<()> {
        let Some(limit) = self.facts.machine.shared_bytes() else { return Ok(()) };
        let is_local = |alloc: &ops::Alloc| alloc.kernel().is_some() && alloc.is_used() && !alloc.domain().is_empty();
        let local = Vec::from_iter(allocs.iter().copied().filter(is_local));
        for &kernel in kernels {
            let inner = Vec::from_iter(ops::Alloc::among(kernel.descendants()));
            if kernel.tile_sizes().last() != Some(&0) {
                self.require_room_for_halos(setup, kernel, &inner, limit)?;
                continue;
            }
            if !inner.is_empty() {
                return Err(kernel.error("a scan's loop must be innermost if several threads share its column"));
            }
            let is_own = |alloc: &ops::Alloc| alloc.result(0).users().all(|user| kernel.contains(user));
            let own = Vec::from_iter(local.iter().copied().filter(is_own));
            let (buffers, bytes) = lay_out(setup, kernel, &own);
            let fits = self.fits_on_chip(setup, bytes, limit);
            match fits.constant_int() {
                Some(0) => continue,
                Some(_) => allocs.retain(|alloc| !own.contains(alloc)),
                None => own.iter().for_each(|alloc| {
                    let mut domain = alloc.domain();
                    domain.0[0].stop = setup.select(fits, domain[0].start, domain[0].stop);
                    alloc.set_operands(&domain.bounds());
                }),
            }
            self.on_chip.extend((!own.is_empty()).then_some((*kernel, OnChip { buffers, bytes, fits })));
        }
        Ok(())
    }

    /// Refuses halos of more than `limit` bytes, and has a call fail before its first kernel if its device is too small.
    fn require_room_for_halos(
        &self,
        setup: Builder,
        kernel: ops::Kernel,
        buffers: &[ops::Alloc],
        limit: i64,
    ) -> Result<()> {
        if !kernel.body().ops().iter().any(|op| op.is(GpuOp::Barrier)) {
            return Ok(());
        }
        let bytes = Arena::plan(Builder::before(*kernel), buffers, |_| None)
            .bytes
            .constant_int()
            .filter(|&bytes| bytes <= limit);
        let bytes =
            bytes.ok_or_else(|| kernel.error(format!("these halos need more than {limit} bytes of shared memory")))?;
        if bytes > STATIC_SHARED_BYTES {
            let has_room = setup.cmpi(IntPredicate::Sle, setup.index(bytes), self.device_bytes(setup, 1));
            let advice = "lower the option `shared`";
            setup.check(
                has_room,
                &format!("a block needs {bytes} bytes of shared memory, more than this GPU has; {advice}"),
            );
        }
        Ok(())
    }

    /// Emits the test of whether a block may take `bytes`. It is a constant if every device gives the same answer.
    fn fits_on_chip(&self, setup: Builder, bytes: Value, limit: i64) -> Value {
        let options = self.facts.options;
        match bytes.constant_int() {
            Some(bytes) if bytes <= limit.min(options.chip.portable_shared_bytes()) => return setup.bool(true),
            Some(bytes) if options.shared_bytes.is_some_and(|asked| bytes > asked) => return setup.bool(false),
            _ => {}
        }
        let most = match options.shared_bytes {
            Some(asked) => setup.minsi(self.device_bytes(setup, 1), setup.index(asked)),
            None => self.device_bytes(setup, LEAST_BLOCKS),
        };
        setup.cmpi(IntPredicate::Sle, bytes, most)
    }

    /// Asks the runtime how many bytes each of `blocks` blocks on a multiprocessor can have.
    fn device_bytes(&self, setup: Builder, blocks: i64) -> Value {
        let (ctx, arguments) = (setup.ctx(), [self.launch, setup.i64(blocks)]);
        setup.resize(
            setup.call_runtime(self.module, "shared_bytes", &arguments, Some(ctx.int(64))).result(0),
            ctx.index(),
        )
    }

    /// Emits the origins and strides of a sweep kernel's temporaries at the start of its body.
    pub(super) fn place_on_chip(&mut self, kernel: ops::Kernel) {
        let Some(OnChip { buffers, bytes, fits }) = self.on_chip.remove(&*kernel) else { return };
        let (host, body) = (Builder::before(*kernel), Builder::at_start(kernel.body(), kernel.loc()));
        let memory = body.alloca(body.ctx().int(8), host.select(fits, bytes, host.index(0)));
        for Buffer { field, domain, offset, strides } in buffers {
            let first = |range: &Range| match block_along(kernel, range.dim) {
                Some(BlockAxis { tile, length, has_team: true }) => body.round_down(tile.start, length),
                Some(BlockAxis { tile, .. }) => tile.start,
                None => range.start,
            };
            let before = domain.iter().zip(&strides).fold(body.index(0), |before, (range, stride)| {
                body.subi(before, body.muli(first(range), stride.unwrap_or_else(|| body.index(1))))
            });
            let element = field.ty().element();
            let mut origin = body.gep(body.gep(memory, body.ctx().int(8), offset), memory_type(element), before);
            let stride = |dim| domain.iter().position(|range| range.dim == dim).and_then(|axis| strides[axis]);
            let mut strides = Vec::from_iter(field.ty().dims().into_iter().map(stride));
            if let Some(full) = self.storages.get(&field) {
                origin = body.value(LlvmOp::Select, &[fits, origin, full.origin], origin.ty(), &[]);
                for (own, full) in strides.iter_mut().zip(&full.strides) {
                    *own = own.zip(*full).map(|(own, full)| host.select(fits, own, full));
                }
            }
            let storage =
                Storage { origin, element, strides, bounds: domain, handle: None, is_narrow: false, blocked: None };
            self.storages.insert(field, storage);
        }
    }
}

/// What a block covers along a tiled dimension.
struct BlockAxis {
    /// The current thread's tile.
    tile: Range,
    length: i64,
    /// Whether the block has several threads along the dimension. It then starts at a multiple of its length.
    has_team: bool,
}

/// Returns what a block covers along `dim`, or `None` if it covers the whole range.
fn block_along(kernel: ops::Kernel, dim: Dim) -> Option<BlockAxis> {
    let axis = kernel.domain().iter().position(|range| range.dim == dim)?;
    let (size, threads) = (kernel.tile_sizes()[axis], *kernel.threads()?.get(axis)?);
    (size > 0).then(|| BlockAxis {
        tile: kernel.tile()[axis],
        length: size.saturating_mul(threads),
        has_team: threads > 1,
    })
}

/// Packs one block's part of each temporary, and returns the buffers and their total bytes. The widest elements come
/// first, which aligns all buffers without padding.
fn lay_out(setup: Builder, kernel: ops::Kernel, allocs: &[ops::Alloc]) -> (Vec<Buffer>, Value) {
    let (mut allocs, mut buffers, mut bytes) = (allocs.to_vec(), Vec::new(), setup.index(0));
    allocs.sort_by_key(|alloc| Reverse(alloc.result(0).ty().element().bytes()));
    for alloc in allocs {
        let (field, domain, mut strides, mut elements) = (alloc.result(0), alloc.domain(), Vec::new(), None);
        for &range in domain.iter().rev() {
            let known = block_along(kernel, range.dim).map(|axis| axis.length).or(extent(range));
            let length = known.map_or_else(|| setup.length(range.start, range.stop), |known| setup.index(known));
            strides.insert(0, elements);
            elements = Some(elements.map_or(length, |elements| product(setup, elements, length)));
        }
        buffers.push(Buffer { field, domain, offset: bytes, strides });
        let element_bytes = setup.index(field.ty().element().bytes());
        bytes = setup.addi(bytes, product(setup, elements.expect("the temporary has a dimension"), element_bytes));
    }
    (buffers, bytes)
}
