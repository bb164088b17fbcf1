//! Which points a rank has, in which order, and which of them it sends and receives.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stencil_runtime::{Result, Table};

/// A table of the whole mesh, with the numbers of the dimensions of its rows and of its entries.
pub struct Link<'a> {
    pub table: &'a Table,
    pub source: usize,
    pub target: usize,
}

/// The whole mesh, as a program sees it.
pub struct Whole<'a> {
    /// For each dimension, the rank of each point.
    pub owners: Vec<Vec<u32>>,
    pub links: Vec<Link<'a>>,
    pub depth: usize,
}

/// One rank's points along one dimension: its interior, its rim, then each ring of its halo, all in global order.
#[derive(Debug, Default)]
pub struct Part {
    pub numbers: Vec<u32>,
    pub interior: usize,
    pub owned: usize,
    /// For each peer, the local points to send and those to receive.
    pub peers: BTreeMap<usize, [Rings; 2]>,
}

/// Points in the order of the receiver's halo, and the ring of each.
#[derive(Debug, Default)]
pub struct Rings {
    points: Vec<u32>,
    rings: Vec<usize>,
}

impl Rings {
    pub fn to_depth(&self, depth: usize) -> &[u32] {
        &self.points[..self.rings.partition_point(|&ring| ring <= depth)]
    }
}

impl Link<'_> {
    fn neighbors(&self, row: u32) -> impl Iterator<Item = u32> {
        (0..self.table.width()).filter_map(move |slot| self.table.get(row as usize, slot)?.try_into().ok())
    }
}

impl Whole<'_> {
    /// For each rank and dimension, its own points.
    pub fn owned(&self, ranks: usize) -> Vec<Vec<Vec<u32>>> {
        let mut owned = vec![vec![Vec::new(); self.owners.len()]; ranks];
        for (dim, owners) in self.owners.iter().enumerate() {
            (0..).zip(owners).for_each(|(point, &rank)| owned[rank as usize][dim].push(point));
        }
        owned
    }

    /// For each dimension, the points of other ranks that lie within `depth` tables, as pairs of a ring and a point.
    fn halo(&self, rank: usize, owned: &[Vec<u32>]) -> Vec<Vec<(usize, u32)>> {
        let (mut rings, mut front) = (vec![FxHashMap::default(); owned.len()], owned.to_vec());
        for ring in 1..=self.depth {
            let mut next = vec![Vec::new(); owned.len()];
            for link in &self.links {
                let is_foreign = |&point: &u32| self.owners[link.target][point as usize] as usize != rank;
                for point in front[link.source].iter().flat_map(|&row| link.neighbors(row)).filter(is_foreign) {
                    rings[link.target].entry(point).or_insert_with(|| {
                        next[link.target].push(point);
                        ring
                    });
                }
            }
            front = next;
        }
        let sorted = |rings: FxHashMap<u32, usize>| {
            let mut halo = Vec::from_iter(rings.into_iter().map(|(point, ring)| (ring, point)));
            halo.sort_unstable();
            halo
        };
        rings.into_iter().map(sorted).collect()
    }

    /// For each dimension, which points of the mesh lie within `depth` tables of one that `rank` does not own.
    fn near_others(&self, rank: usize, owned: &[Vec<u32>]) -> Vec<Vec<bool>> {
        let mut near =
            Vec::from_iter(self.owners.iter().map(|all| Vec::from_iter(all.iter().map(|&one| one as usize != rank))));
        for _ in 0..self.depth {
            let before = near.clone();
            for link in &self.links {
                for &row in &owned[link.source] {
                    near[link.source][row as usize] |=
                        link.neighbors(row).any(|point| before[link.target][point as usize]);
                }
            }
        }
        near
    }

    /// `owned` is what [`Whole::owned`] gives.
    pub fn parts(&self, rank: usize, owned: &[Vec<Vec<u32>>]) -> Vec<Part> {
        let halos = Vec::from_iter(owned.iter().enumerate().map(|(rank, owned)| self.halo(rank, owned)));
        let part = |(dim, near): (usize, Vec<bool>)| {
            let (rim, mut numbers): (Vec<u32>, Vec<u32>) =
                owned[rank][dim].iter().partition(|&&point| near[point as usize]);
            let interior = numbers.len();
            numbers.extend(rim.into_iter().chain(halos[rank][dim].iter().map(|&(_, point)| point)));
            let mut part = Part { numbers, interior, owned: owned[rank][dim].len(), peers: BTreeMap::new() };
            let locals = part.locals();
            for (receiver, halo) in halos.iter().enumerate() {
                for &(ring, point) in &halo[dim] {
                    let owner = self.owners[dim][point as usize] as usize;
                    let Some(side) = [owner, receiver].iter().position(|&one| one == rank) else { continue };
                    let list = &mut part.peers.entry([receiver, owner][side]).or_default()[side];
                    list.points.push(locals[&point]);
                    list.rings.push(ring);
                }
            }
            part
        };
        self.near_others(rank, &owned[rank]).into_iter().enumerate().map(part).collect()
    }
}

impl Part {
    fn locals(&self) -> FxHashMap<u32, u32> {
        self.numbers.iter().copied().zip(0..).collect()
    }
}

impl Link<'_> {
    /// The table in a rank's numbers. The last ring's neighbours are never read, and become 0 to add no skip values.
    pub fn localized(&self, parts: &[Part]) -> Result<Table> {
        let (rows, locals) = (&parts[self.source].numbers, parts[self.target].locals());
        Table::from_fn(rows.len(), self.table.width(), |row, slot| {
            let entry = self.table.get(rows[row] as usize, slot).and_then(|entry| u32::try_from(entry).ok());
            entry.map_or(Table::SKIP.into(), |entry| locals.get(&entry).map_or(0, |&local| local.into()))
        })
    }
}
