//! Packs and unpacks halos on the device. Messages cross to the host in one copy each way, so MPI need not be
//! CUDA-aware.

use std::sync::LazyLock;

use super::{DeviceBuffer, GpuCall, Ptx, Stream};
use crate::Result;
use crate::ranks::{Loop, Piece};

const THREADS: i64 = 256;
/// The number of nested loops that one launch of the kernel covers. The host runs any outer ones.
const LOOPS: usize = 3;

static KERNEL: LazyLock<Ptx> = LazyLock::new(|| Ptx::new(include_str!("pack.ptx").to_owned()));

/// A piece of a field with its byte offset in the message buffer, and the axis that is innermost in the message.
type Placed<'a> = (usize, &'a Piece<'a>, usize);

/// The device's buffer for messages, which is reused from one exchange to the next.
#[derive(Debug, Default)]
pub(crate) struct DeviceMessages(Option<DeviceBuffer>);

impl DeviceMessages {
    /// Packs `pieces` into `messages` on the host. This waits for the kernels that were queued so far.
    pub fn pack(&mut self, gpu: &mut GpuCall, pieces: &[Placed], messages: &mut [u8]) -> Result<()> {
        let (stream, buffer) = (gpu.flush_for_host()?, self.at_least(gpu, messages.len())?);
        pieces.iter().try_for_each(|placed| launch(gpu, stream, buffer, placed, true))?;
        // SAFETY: the buffer is at least as long as `messages`.
        unsafe { buffer.read(0, messages.as_mut_ptr(), messages.len(), stream) }
    }

    pub fn unpack(&mut self, gpu: &mut GpuCall, pieces: &[Placed], messages: &[u8]) -> Result<()> {
        let (stream, buffer) = (gpu.flush_for_host()?, self.at_least(gpu, messages.len())?);
        // SAFETY: the buffer is at least as long as `messages`, and the copy ends before this function does.
        unsafe { buffer.queue_write(0, messages.as_ptr(), messages.len(), stream) }?;
        let launched = pieces.iter().try_for_each(|placed| launch(gpu, stream, buffer, placed, false));
        stream.synchronize().and(launched)
    }

    fn at_least(&mut self, gpu: &GpuCall, len: usize) -> Result<&DeviceBuffer> {
        let old = self.0.take().filter(|buffer| buffer.len() >= len && buffer.device() == gpu.device());
        Ok(self.0.insert(old.map_or_else(|| DeviceBuffer::new(gpu.device(), len), Ok)?))
    }
}

fn launch(
    gpu: &GpuCall,
    stream: Stream,
    buffer: &DeviceBuffer,
    &(at, piece, innermost): &Placed,
    packs: bool,
) -> Result<()> {
    assert!(at + piece.bytes() <= buffer.len());
    let mut loops = piece.loops(innermost);
    while loops.len() < LOOPS {
        loops.insert(0, Loop { count: 1, stride: 0, list: None, blocks: None });
    }
    let (outer, inner) = loops.split_at(loops.len() - LOOPS);
    let count: usize = inner.iter().map(|run| run.count).product();
    let mut params = vec![0, 0, count as u64, piece.element as u64, packs.into()];
    for run in inner {
        params.extend([run.count as u64, run.stride as u64, run.list.map_or(Ok(0), |list| list.origin(Some(gpu)))?]);
        params.extend(
            run.blocks.map_or([0, 1, 0], |blocks| [blocks.start, blocks.size, blocks.jump]).map(|word| word as u64),
        );
    }
    let step = |firsts: Vec<u64>, run: &Loop| {
        Vec::from_iter(
            firsts.into_iter().flat_map(|first| run.offsets().map(move |offset| first.wrapping_add_signed(offset))),
        )
    };
    let (module, grid) =
        (KERNEL.module(gpu.device(), ["pack"].into_iter())?, [count.div_ceil(THREADS as usize) as i64, 1, 1]);
    for (number, first) in outer.iter().fold(vec![piece.first], step).into_iter().enumerate() {
        (params[0], params[1]) = (first, buffer.address() + (at + number * count * piece.element) as u64);
        // SAFETY: these are the kernel's parameters. A piece lies within its field, and the assertion above shows that
        // its message lies within the buffer.
        unsafe { module.launch(0, grid, [THREADS, 1, 1], &params, stream) }?;
    }
    Ok(())
}
