//! Carries out the exchanges of compiled code, with one message for each peer.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use stencil_runtime::Result;
use stencil_runtime::halos::{Exchanged, Ranks};

use super::decomposition::Part;
use super::world::{Pending, World};

const SENT: usize = 0;
const RECEIVED: usize = 1;

/// What one rank has sent to refresh halos.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    pub exchanges: u64,
    pub messages: u64,
    pub bytes: u64,
}

pub struct Exchanger {
    world: &'static World,
    pub parts: Vec<Part>,
    state: Mutex<(Option<Pending<'static>>, Traffic)>,
}

impl Exchanger {
    pub fn new(world: &'static World, parts: Vec<Part>) -> Self {
        Self { world, parts, state: Mutex::default() }
    }

    pub fn traffic(&self) -> Traffic {
        self.state().1
    }

    fn state(&self) -> MutexGuard<'_, (Option<Pending<'static>>, Traffic)> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn points(&self, field: &Exchanged, peer: usize, side: usize) -> &[u32] {
        self.parts[field.dim].peers.get(&peer).map_or(&[], |lists| lists[side].to_depth(field.depth))
    }

    /// For fields that have a point for each rank.
    fn share(&self, fields: &[Exchanged]) -> Result<()> {
        let mut own = Vec::new();
        fields.iter().try_for_each(|field| field.pack(&[self.world.rank as u32], &mut own))?;
        for (rank, mut message) in (0..).zip(self.world.all_gather(&own).chunks(own.len())) {
            fields.iter().try_for_each(|field| field.unpack(&[rank], &mut message))?;
        }
        Ok(())
    }
}

impl Ranks for Exchanger {
    fn start(&self, fields: &[Exchanged]) -> Result<()> {
        if fields.iter().all(|field| field.depth == 0) {
            return self.share(fields);
        }
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        for peer in BTreeSet::from_iter(fields.iter().flat_map(|field| self.parts[field.dim].peers.keys().copied())) {
            let length =
                |side| fields.iter().map(|field| self.points(field, peer, side).len() * field.point_bytes()).sum();
            let mut message = Vec::with_capacity(length(SENT));
            fields.iter().try_for_each(|field| field.pack(self.points(field, peer, SENT), &mut message))?;
            sent.extend(Some((peer, message)).filter(|(_, bytes)| !bytes.is_empty()));
            received.extend(Some((peer, vec![0; length(RECEIVED)])).filter(|(_, bytes)| !bytes.is_empty()));
        }
        let (pending, traffic) = &mut *self.state();
        traffic.exchanges += 1;
        traffic.messages += sent.len() as u64;
        traffic.bytes += sent.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>();
        *pending = Some(self.world.post(sent, received));
        Ok(())
    }

    fn wait(&self, fields: &[Exchanged]) -> Result<()> {
        for (peer, message) in self.state().0.take().map(Pending::wait).unwrap_or_default() {
            let mut rest = message.as_slice();
            fields.iter().try_for_each(|field| field.unpack(self.points(field, peer, RECEIVED), &mut rest))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Exchanger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchanger").field("world", self.world).finish_non_exhaustive()
    }
}
