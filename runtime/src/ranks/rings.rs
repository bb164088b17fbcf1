//! Follows a program's reads from a rank's own points, in the whole mesh's numbers or in the rank's.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Step;
use crate::{Arg, Result, Table};

/// A rank's part of a mesh.
pub struct Neighborhood<'a> {
    /// The program's reads.
    pub steps: &'a [Step],
    /// Its arguments, for their tables.
    pub args: &'a [Arg<'a>],
    /// The rank's own points, for each dimension.
    pub owned: Vec<Vec<u32>>,
    /// Of a dimension and a point.
    pub is_owned: &'a dyn Fn(usize, u32) -> bool,
}

impl Step {
    pub(super) fn table_in<'a>(&self, args: &[Arg<'a>]) -> &'a Table {
        let Arg::Table(table) = args[self.table] else { unreachable!("the arguments have been checked") };
        table
    }
}

impl Neighborhood<'_> {
    fn neighbors(&self, step: &Step, row: u32) -> impl Iterator<Item = u32> {
        let table = step.table_in(self.args);
        (0..table.width()).filter_map(move |slot| table.get(row as usize, slot)?.try_into().ok())
    }

    /// For each dimension, the ring and the number of each point that is read but not owned, in order. `check` sees
    /// each row before it is read.
    pub fn halo(&self, check: impl Fn(&Step, u32) -> Result<()>) -> Result<Vec<Vec<(usize, u32)>>> {
        let follow = |step: &Step, rows: &[u32], found: &mut FxHashSet<u32>| {
            rows.iter().try_for_each(|&row| {
                check(step, row)?;
                found.extend(self.neighbors(step, row).filter(|&point| !(self.is_owned)(step.target, point)));
                Ok(())
            })
        };
        let (mut reached, mut from_owned) = (Vec::<Vec<u32>>::new(), FxHashMap::<usize, FxHashSet<u32>>::default());
        let mut rings = vec![FxHashMap::default(); self.owned.len()];
        for step in self.steps {
            if !from_owned.contains_key(&step.table) {
                follow(step, &self.owned[step.source], from_owned.entry(step.table).or_default())?;
            }
            let mut found = from_owned[&step.table].clone();
            step.after.iter().try_for_each(|&earlier| follow(step, &reached[earlier], &mut found))?;
            for &point in &found {
                let ring = rings[step.target].entry(point).or_insert(step.ring);
                *ring = step.ring.min(*ring);
            }
            reached.push(found.into_iter().collect());
        }
        let sorted = |rings: FxHashMap<u32, usize>| {
            let mut halo = Vec::from_iter(rings.into_iter().map(|(point, ring)| (ring, point)));
            halo.sort_unstable();
            halo
        };
        Ok(rings.into_iter().map(sorted).collect())
    }

    /// For each dimension, the rank's own points from which the program reads others.
    pub fn rim(&self) -> Vec<FxHashSet<u32>> {
        let mut rim = vec![FxHashSet::default(); self.owned.len()];
        // For each step, the points that it may reach from which later steps leave.
        let mut leaving = vec![FxHashSet::<u32>::default(); self.steps.len()];
        for (number, step) in self.steps.iter().enumerate().rev() {
            let onward = std::mem::take(&mut leaving[number]);
            let leaves = |point| !(self.is_owned)(step.target, point) || onward.contains(&point);
            let rows = Vec::from_iter(
                self.owned[step.source].iter().copied().filter(|&row| self.neighbors(step, row).any(leaves)),
            );
            step.after.iter().for_each(|&earlier| leaving[earlier].extend(&rows));
            rim[step.source].extend(rows);
        }
        rim
    }
}
