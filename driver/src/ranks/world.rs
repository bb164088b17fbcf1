//! The other processes of an MPI run, through the library in `mpi/`.

use std::env;
use std::path::PathBuf;

use libloading::Library;

const INTERFACE: i32 = 1;
const FILE: &str = "libstencil_mpi.so";

/// To or from a peer. No single one may have 2^31 bytes.
pub type Message = (usize, Vec<u8>);

#[derive(Debug)]
pub(crate) struct World {
    pub rank: usize,
    pub count: usize,
    /// It is never unloaded, as MPI leaves threads and handlers behind.
    library: &'static Library,
}

/// Messages on their way, whose bytes MPI may be using.
pub struct Pending<'a> {
    world: &'a World,
    _sent: Vec<Message>,
    received: Vec<Message>,
}

/// Calls a function of the library, whose parameters must be those of `mpi/src/lib.rs`.
macro_rules! call {
    ($library:expr, $name:literal, ($($value:expr => $ty:ty),*) -> $result:ty) => {
        $library.get::<unsafe extern "C" fn($($ty),*) -> $result>($name).expect("the library has this interface")($($value),*)
    };
}

impl World {
    /// None unless a launcher has started this process as one of several ranks.
    pub fn join() -> Result<Option<Self>, String> {
        let size =
            ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].iter().find_map(|name| env::var(name).ok()?.parse::<usize>().ok());
        let Some(size @ 2..) = size else { return Ok(None) };
        let beside = env::current_exe().ok().map(|tool| tool.with_file_name(FILE)).filter(|file| file.exists());
        let path = env::var_os("STENCIL_MPI_LIBRARY").map(PathBuf::from).or(beside).unwrap_or(FILE.into());
        let missing = |error| {
            format!("several ranks need {FILE}, which `./x mpi` builds and STENCIL_MPI_LIBRARY names: {error:?}")
        };
        let mut facts = [0; 3];
        // SAFETY: the user has installed this library as ours, and its first function tells its version.
        let library: &Library = unsafe {
            let library = Box::leak(Box::new(Library::new(&path).map_err(missing)?));
            library.get::<unsafe extern "C" fn(&mut [i32; 3])>("stencil_mpi_start").map_err(missing)?(&mut facts);
            library
        };
        match facts {
            [INTERFACE, rank, count] if count as usize == size => {
                Ok(Some(Self { rank: rank as usize, count: size, library }))
            }
            _ => Err(format!("{} was built for another MPI, or by another version of stencil-mlir", path.display())),
        }
    }

    pub fn finish(&self) {
        // SAFETY: it takes nothing.
        unsafe { call!(self.library, "stencil_mpi_finish", () -> ()) }
    }

    /// Ends every rank.
    pub fn abort(&self, status: u8) {
        // SAFETY: it takes a number.
        unsafe { call!(self.library, "stencil_mpi_abort", (status.into() => i32) -> ()) }
    }

    /// `received` have the lengths that are expected.
    pub fn post(&self, sent: Vec<Message>, mut received: Vec<Message>) -> Pending<'_> {
        // SAFETY: the result keeps the bytes, and waits before it drops or shows them.
        unsafe {
            for (peer, bytes) in &mut received {
                call!(self.library, "stencil_mpi_receive", (*peer as i32 => i32, bytes.as_mut_ptr() => *mut u8, bytes.len() => usize) -> ());
            }
            for (peer, bytes) in &sent {
                call!(self.library, "stencil_mpi_send", (*peer as i32 => i32, bytes.as_ptr() => *const u8, bytes.len() => usize) -> ());
            }
        }
        Pending { world: self, _sent: sent, received }
    }

    /// Every rank's bytes, which are equally many, one after the other.
    pub fn all_gather(&self, own: &[u8]) -> Vec<u8> {
        let mut all = vec![0; own.len() * self.count];
        // SAFETY: there is room for them.
        unsafe {
            call!(self.library, "stencil_mpi_all_gather", (own.as_ptr() => *const u8, own.len() => usize, all.as_mut_ptr() => *mut u8) -> ())
        };
        all
    }

    /// On the first rank, the bytes of all, one after the other.
    pub fn gather(&self, mut own: Vec<u8>) -> Option<Vec<u8>> {
        const PIECE: usize = 1 << 30;
        let lengths = self.all_gather(&own.len().to_ne_bytes());
        if self.rank > 0 {
            self.post(own.chunks(PIECE).map(|piece| (0, piece.to_vec())).collect(), Vec::new());
            return None;
        }
        for (peer, &length) in lengths.as_chunks().0.iter().enumerate().skip(1) {
            let length = usize::from_ne_bytes(length);
            let pieces = (0..length).step_by(PIECE).map(|start| (peer, vec![0; PIECE.min(length - start)]));
            self.post(Vec::new(), pieces.collect()).wait().into_iter().for_each(|(_, piece)| own.extend(piece));
        }
        Some(own)
    }

    /// A rank for each node of a graph, the same in every process.
    pub fn partition(&self, neighbors_of: impl Iterator<Item = Vec<i32>>) -> Option<Vec<u32>> {
        let (mut starts, mut all) = (vec![0], Vec::new());
        for neighbors in neighbors_of {
            all.extend(neighbors);
            starts.push(i32::try_from(all.len()).ok()?);
        }
        let (mut owners, parts) = (vec![0; starts.len() - 1], self.count as i32);
        // SAFETY: the lists have the lengths that the function asks for.
        let has_succeeded = unsafe {
            call!(self.library, "stencil_mpi_partition", (
                owners.len() => usize, starts.as_ptr() => *const i32, all.as_ptr() => *const i32, parts => i32, owners.as_mut_ptr() => *mut u32
            ) -> bool)
        };
        has_succeeded.then_some(owners)
    }
}

impl Pending<'_> {
    pub fn wait(mut self) -> Vec<Message> {
        self.complete();
        std::mem::take(&mut self.received)
    }

    fn complete(&self) {
        // SAFETY: it takes nothing.
        unsafe { call!(self.world.library, "stencil_mpi_wait", () -> ()) }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.complete();
    }
}
