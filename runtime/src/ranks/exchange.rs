//! Carries out the exchanges of compiled code, with one message for each peer.
//!
//! A message is a list of pieces. Each starts with a word that names its innermost axis, which the sender chooses to suit
//! its memory, and is padded to whole words.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use super::pieces::{Piece, Shared, Span};
use super::routes::{self, Halo, RECEIVED, Route, SENT};
use super::{Decomposition, Sharing};
use crate::Result;
use crate::gpu::{DeviceMessages, GpuCall};

const WORD: usize = 8;

/// What one rank has sent to others to refresh their halos.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// How often it has taken part.
    pub exchanges: u64,
    /// In all of those.
    pub messages: u64,
    /// Of the fields' elements.
    pub bytes: u64,
}

/// What lasts from call to call.
#[derive(Debug, Default)]
pub struct Mailbox {
    /// All messages that are sent, and all that are received.
    bytes: [Vec<u8>; 2],
    on_device: DeviceMessages,
    pub traffic: Traffic,
}

pub(crate) struct Exchanger<'a> {
    decomposition: &'a Decomposition,
    sharing: &'a Sharing,
    halos: &'a [Halo],
    mailbox: &'a mut Mailbox,
    /// Of the next exchange: by peer, what is sent and what is received.
    pieces: [BTreeMap<usize, Vec<Piece<'a>>>; 2],
    kind: Kind,
    /// Of the exchange that is under way, each with its place in the mailbox.
    awaited: Vec<(usize, Piece<'a>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Halos,
    /// States of a reduction, among some ranks or all.
    AmongSome,
    AmongAll,
}

/// The bytes of each peer's message, and the place of each piece.
type Layout<'a> = (Vec<(usize, Range<usize>)>, Vec<(usize, Piece<'a>)>);

impl<'a> Exchanger<'a> {
    pub(super) fn new(
        decomposition: &'a Decomposition,
        sharing: &'a Sharing,
        halos: &'a [Halo],
        mailbox: &'a mut Mailbox,
    ) -> Self {
        Self {
            decomposition,
            sharing,
            halos,
            mailbox,
            pieces: Default::default(),
            kind: Kind::Halos,
            awaited: Vec::new(),
        }
    }

    pub fn add(&mut self, field: Shared) -> Result<()> {
        if field.axes.iter().any(|axis| axis.needed.is_empty()) {
            return Ok(());
        }
        for side in [SENT, RECEIVED] {
            for (peer, spans) in self.routes(&field, side) {
                self.pieces[side].entry(peer).or_default().push(field.piece(spans)?);
            }
        }
        Ok(())
    }

    fn block_dims(&self) -> Vec<usize> {
        self.sharing.dims.iter().filter_map(|dim| self.decomposition.blocks.number_of(dim)).collect()
    }

    fn routes(&mut self, field: &Shared, side: usize) -> Vec<Route<'a>> {
        let (all, halos) = (&self.decomposition.communicator, self.halos);
        if field.across == 0 {
            self.kind = Kind::Halos;
            return match field.axes.iter().find_map(|axis| halos.get(axis.split?)) {
                Some(halo) => halo.routes(field, side),
                None => routes::between_blocks(&self.decomposition.blocks, &self.block_dims(), all.rank, field, side),
            };
        }
        let group = self.group(field.across);
        self.kind = if group.len() == all.count { Kind::AmongAll } else { Kind::AmongSome };
        let own = group.iter().position(|&rank| rank == all.rank).unwrap_or(0) as i64;
        let route = |(row, &peer): (i64, &usize)| {
            let row = if side == SENT { own } else { row };
            let kept = field.axes[1..].iter().map(|axis| axis.needed.clone());
            (peer, std::iter::once(row..row + 1).chain(kept).map(Span::Range).collect())
        };
        // One copy serves all.
        let is_listed =
            |&(_, &peer): &(i64, &usize)| side == RECEIVED || self.kind == Kind::AmongSome || peer == all.rank;
        (0..).zip(&group).filter(is_listed).map(route).collect()
    }

    /// The ranks that differ from this one only along some of the program's dimensions, in the order of their parts.
    fn group(&self, across: u64) -> Vec<usize> {
        let Decomposition { communicator: all, blocks, .. } = self.decomposition;
        if self.sharing.is_mesh {
            return (0..all.count).collect();
        }
        let mut places = vec![blocks.place(all.rank).to_vec()];
        for (_, dim) in self.block_dims().into_iter().enumerate().filter(|(number, _)| across >> number & 1 != 0) {
            let moved = |place: &[usize], block| [&place[..dim], &[block], &place[dim + 1..]].concat();
            places = places.iter().flat_map(|place| (0..blocks.count(dim)).map(|block| moved(place, block))).collect();
        }
        places.iter().map(|place| blocks.rank_at(place)).collect()
    }

    fn lay_out(&mut self, side: usize) -> Layout<'a> {
        let (mut messages, mut placed, mut end) = (Vec::new(), Vec::new(), 0);
        for (peer, pieces) in mem::take(&mut self.pieces[side]) {
            let start = end;
            for piece in pieces {
                let at = end + WORD;
                end = at + piece.bytes().next_multiple_of(WORD);
                placed.push((at, piece));
            }
            messages.push((peer, start..end));
        }
        let bytes = &mut self.mailbox.bytes[side];
        bytes.resize(bytes.len().max(end), 0);
        (messages, placed)
    }

    pub fn start(&mut self, gpu: Option<&mut GpuCall>) -> Result<()> {
        let ((sent, pieces), (received, awaited)) = (self.lay_out(SENT), self.lay_out(RECEIVED));
        let (all, Mailbox { bytes: [outbox, inbox], on_device, traffic }) =
            (&self.decomposition.communicator, &mut *self.mailbox);
        let [outbox, inbox] = [(outbox, &sent), (inbox, &received)]
            .map(|(bytes, all)| &mut bytes[..all.last().map_or(0, |last| last.1.end)]);
        let ordered = Vec::from_iter(pieces.iter().map(|(at, piece)| (*at, piece, piece.densest_axis())));
        match gpu {
            Some(gpu) => on_device.pack(gpu, &ordered, outbox)?,
            None => {
                ordered.iter().for_each(|&(at, piece, axis)| piece.copy(axis, &mut outbox[at..][..piece.bytes()], true))
            }
        }
        ordered.iter().for_each(|&(at, _, axis)| outbox[at - WORD] = axis as u8);
        self.awaited = awaited;

        let is_own = |message: &&(usize, Range<usize>)| message.0 == all.rank;
        if self.kind == Kind::Halos {
            let own = sent.iter().find(is_own).map_or(0..0, |own| own.1.clone());
            traffic.exchanges += 1;
            traffic.messages += sent.iter().filter(|message| !is_own(message)).count() as u64;
            traffic.bytes +=
                pieces.iter().filter(|(at, _)| !own.contains(at)).map(|(_, piece)| piece.bytes() as u64).sum::<u64>();
        }
        if mem::replace(&mut self.kind, Kind::Halos) == Kind::AmongAll {
            all.all_gather_into(outbox, inbox);
            return Ok(());
        }
        if let Some((from, to)) = sent.iter().find(is_own).zip(received.iter().find(is_own)) {
            inbox[to.1.clone()].copy_from_slice(&outbox[from.1.clone()]);
        }
        // SAFETY: the mailbox is left alone until `wait`, and a call that fails before then ends the process.
        unsafe {
            received
                .iter()
                .filter(|one| !is_own(one))
                .for_each(|(peer, bytes)| all.receive(*peer, &mut inbox[bytes.clone()]));
            sent.iter().filter(|one| !is_own(one)).for_each(|(peer, bytes)| all.send(*peer, &outbox[bytes.clone()]));
        }
        Ok(())
    }

    pub fn wait(&mut self, mut gpu: Option<&mut GpuCall>) -> Result<()> {
        // The interior is to run meanwhile.
        gpu.as_mut().map(|gpu| gpu.settle()).transpose()?;
        self.decomposition.communicator.wait();
        let (pieces, Mailbox { bytes: [_, inbox], on_device, .. }) = (mem::take(&mut self.awaited), &mut *self.mailbox);
        let ordered = Vec::from_iter(pieces.iter().map(|(at, piece)| (*at, piece, usize::from(inbox[at - WORD]))));
        match gpu {
            Some(gpu) => {
                on_device.unpack(gpu, &ordered, &inbox[..pieces.last().map_or(0, |(at, last)| at + last.bytes())])?
            }
            None => {
                ordered.iter().for_each(|&(at, piece, axis)| piece.copy(axis, &mut inbox[at..][..piece.bytes()], false))
            }
        }
        Ok(())
    }
}
