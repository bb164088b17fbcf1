//! Plans skewed loop fusion: finds the stages of a kernel that can share one loop over levels, each running a few
//! levels behind the stages that it depends on.
//!
//! A temporary between such stages then holds only a sliding window of levels, and their common inputs are read once.

use rustc_hash::FxHashSet;
use stencil_dialects::prelude::*;

use crate::analysis::facts::ProgramFacts;
use crate::analysis::paths::Paths;
use crate::options::Options;

/// Stages that share one loop over levels. A stage that can share with no other forms a nest by itself.
pub struct SkewedNest {
    /// The dimension of the shared loop, or `None` if the nest's only stage cannot be skewed.
    pub level: Option<Dim>,
    pub members: Vec<Member>,
}

/// A stage of a skewed nest.
pub struct Member {
    pub stage: Producer,
    /// The number of levels by which the stage runs behind the loop's counter.
    pub lag: i64,
    /// The stage's reads and writes, which are left empty in a kernel that allows no skewing.
    uses: Vec<FieldUse>,
}

/// A stage's read or write of a field.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FieldUse {
    field: Value,
    writes: bool,
    /// The offset in levels from the stage's own level, if that is a small constant.
    offset: Option<i64>,
}

impl SkewedNest {
    /// Groups a kernel's stages into nests, and returns those in a valid order of execution. The stages must have their
    /// loop orders already, and `options` are the kernel's.
    pub fn all_in(stages: &[Producer], facts: &ProgramFacts, options: &Options) -> Vec<SkewedNest> {
        if !facts.machine.has_tile_cache() || facts.is_vertical_contiguous() || stages.iter().any(|one| one.is_halo()) {
            let alone = |&stage| SkewedNest { level: None, members: vec![Member { stage, lag: 0, uses: Vec::new() }] };
            return stages.iter().map(alone).collect();
        }
        let (mut nests, mut paths) = (Vec::<SkewedNest>::new(), Paths::default());
        for &stage in stages {
            let is_level = |&dim: &Dim| facts.kind(dim) == DimKind::Vertical && stage.dims().len() > 1;
            let ascends = stage.column().is_none() && stage.scan().is_none_or(ops::Scan::is_forward);
            let level = untiled_outer_loop(stage).filter(is_level).filter(|_| ascends && options.slide);
            let mut member = Member { stage, lag: 0, uses: field_uses(stage, level, &mut paths) };
            let mut place = nests.len();
            let lags_in = |nest: &SkewedNest| {
                Vec::from_iter(nest.members.iter().flat_map(|earlier| member.lags_behind(earlier, facts)))
            };
            // A stage may overtake others that it is independent of, such as those that keep a scan's last level.
            let is_passed = |nest: &SkewedNest| level.is_some() && nest.level.is_none() && lags_in(nest).is_empty();
            if let Some(last) = nests.iter().rposition(|nest| !is_passed(nest)).filter(|&n| nests[n].level.is_some()) {
                let lags = lags_in(&nests[last]);
                if level == nests[last].level && lags.iter().all(Option::is_some) {
                    member.lag = lags.into_iter().flatten().fold(0, i64::max);
                    nests[last].members.push(member);
                    continue;
                }
                // A stage that is independent of the last nest goes ahead of it. Otherwise coefficients, which are
                // computed just before their readers, would split the nest.
                place -= usize::from(lags.is_empty() && last + 1 == place);
            }
            nests.insert(place, SkewedNest { level, members: vec![member] });
        }
        nests
    }

    /// Whether a stage of this nest reads or writes a field. The answer is `false` in a kernel that allows no skewing.
    pub fn touches(&self, field: Value) -> bool {
        self.members.iter().flat_map(|member| &member.uses).any(|used| used.field == field)
    }

    /// Returns the dimension of levels, and how many levels of a temporary are live at once. Returns `None` unless one
    /// stage of this nest writes the temporary, and only its later stages read it, at constant offsets.
    pub fn window(&self, field: Value) -> Option<(Dim, i64)> {
        let level = self.level?;
        let is_member = |op: Op| self.members.iter().any(|member| member.stage.contains(op));
        let mut reads = ops::Load::among(field.users()).flat_map(|load| load.temp().users());
        (reads.all(is_member) && ops::Store::among(field.users()).count() == 1).then_some(())?;
        let uses = self.members.iter().flat_map(|member| member.uses.iter().map(move |used| (member, used)));
        let mut uses = uses.filter(|(_, used)| used.field == field);
        let (writer, _) = uses.next().filter(|(_, used)| used.writes)?;
        let age = |(reader, read): (&Member, &FieldUse)| {
            (reader.stage != writer.stage).then_some(reader.lag - writer.lag - read.offset?)
        };
        Some((level, uses.map(age).collect::<Option<Vec<_>>>()?.into_iter().max()? + 1))
    }
}

impl Member {
    /// Returns, for each dependence on an earlier stage, the least lag that respects it, or `None` if no lag is known
    /// to.
    fn lags_behind(&self, earlier: &Member, facts: &ProgramFacts) -> Vec<Option<i64>> {
        let pairs = self.uses.iter().flat_map(|own| earlier.uses.iter().map(move |other| (own, other)));
        let lag = |(own, other): (&FieldUse, &FieldUse)| {
            facts.is_same_view(own.field, other.field).then_some(earlier.lag + own.offset? - other.offset?)
        };
        pairs.filter(|(a, b)| (a.writes || b.writes) && facts.may_share_memory(a.field, b.field)).map(lag).collect()
    }
}

/// Returns a stage's distinct uses of fields, with the writes first.
fn field_uses(stage: Producer, level: Option<Dim>, paths: &mut Paths) -> Vec<FieldUse> {
    let write = |store: ops::Store| FieldUse { field: store.field(), writes: true, offset: level.map(|_| 0) };
    let read = |access: ops::Access| {
        let field = ops::Load::of(access.temp().def()?)?.field();
        let mut along = access.temp().ty().dims().into_iter().zip(paths.of_access(access));
        let offset = along.find(|&(dim, _)| Some(dim) == level).and_then(|(dim, path)| paths.offset(path, dim));
        Some(FieldUse { field, writes: false, offset })
    };
    let all = stage.stores().into_iter().map(write).chain(stage.accesses().into_iter().filter_map(read));
    let mut seen = FxHashSet::default();
    all.filter(|&used| seen.insert(used)).collect()
}

/// Returns the dimension of a stage's outermost loop, unless a tile cuts that loop.
fn untiled_outer_loop(stage: Producer) -> Option<Dim> {
    let is_whole = stage.tile().is_none_or(|sizes| sizes.first() == Some(&0));
    stage.order()?.first().copied().filter(|_| is_whole)
}
