//! Describes a stencil's arguments as GT4Py does in `field_info`, and makes the checks that GT4Py makes on the way.
//!
//! A call's default domain follows from these halos, so they must be GT4Py's, even where the program needs less. GT4Py
//! walks the whole stencil again for each field, and this takes one walk.

use rustc_hash::FxHashSet;
use stencil_frontend::{Element, ImportError};

use crate::space::{Area, Bound, Span, axis_name};
use crate::tree::{Access, Loop, Statement, StatementKind, Stencil, Touch};

pub struct Interface {
    pub arguments: Vec<Argument>,
    /// The fewest levels with which no two of the stencil's intervals cross.
    pub least_levels: i64,
}

pub struct Argument {
    pub name: String,
    pub element: Element,
    /// Whether a field has I, J and K. A scalar has `None`.
    pub axes: Option<[bool; 3]>,
    /// The size of each data dimension.
    pub data: Vec<i64>,
    /// The names of a field's dimensions in the program.
    pub dims: Vec<String>,
    pub usage: Use,
    /// How far the stencil reaches below and above the domain, along I, J and K. A number may be negative.
    pub halo: [[i64; 2]; 3],
}

/// How a stencil uses an argument. A field that is written before it is read counts as only written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    None,
    Read,
    Write,
    ReadWrite,
}

impl Use {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::ReadWrite)
    }
}

/// The offsets of a box's ends from the domain's, along I and J.
type Extent = [[i64; 2]; 2];

/// The distance that stands for the rest of the domain, for a region at one of its edges.
const FAR: i64 = 10_000;

impl Interface {
    pub(crate) fn of(stencil: &Stencil) -> Result<Self, ImportError> {
        let statements = Vec::from_iter(stencil.loops.iter().flat_map(|each| &each.body));
        let (blocks, extents) = extents_of(stencil);

        let mut uses = vec![Use::None; stencil.variables.len()];
        for (statement, &block) in statements.iter().zip(&blocks) {
            statement.visit(&mut |touch, regions| {
                if regions.iter().all(|region| part_in(region, block).is_some()) {
                    record(touch, &mut uses);
                }
            });
        }
        let has_halo = |target: &&Access| {
            stencil.is_parameter(target.variable) && extents[target.variable] != Some(Extent::default())
        };
        if let Some(target) = statements.iter().flat_map(|statement| statement.writes()).find(has_halo) {
            let name = &stencil.variables[target.variable].name;
            let problem = format!(
                "Found non-zero read extent on written fields: `{name}` is written, and also needed beside the domain"
            );
            return Err(stencil.error(target.position, &problem));
        }

        let vertical = vertical_halos(stencil)?;
        let argument = |number: usize| {
            let (variable, usage) = (&stencil.variables[number], uses[number]);
            let [i, j] = extents[number].unwrap_or_default().map(|[low, high]| [-low, high]);
            let halo =
                if usage == Use::None { [[0; 2]; 3] } else { [i, j, vertical[number].map(|end| end.unwrap_or(0))] };
            let (name, data) = (variable.name.clone(), variable.data.clone());
            let dims = variable.axis_numbers().into_iter().map(axis_name).collect();
            Argument { name, element: variable.element, axes: variable.axes, data, dims, usage, halo }
        };
        Ok(Self {
            arguments: (0..stencil.parameter_count).map(argument).collect(),
            least_levels: least_levels(stencil),
        })
    }
}

/// Removes the regions that lie outside the extent on which their statement runs.
///
/// The interface counts an argument that only such regions touch as unused, so a call does not look for its aliases,
/// and may leave it out. The program must not touch it either, even to store the values that it has.
pub(crate) fn remove_unreached_regions(stencil: &mut Stencil) {
    fn remove_from(statement: &mut Statement, block: Extent) {
        let mut descend = |body: &mut Vec<Statement>| body.iter_mut().for_each(|inner| remove_from(inner, block));
        match &mut statement.kind {
            StatementKind::Region(area, body) if part_in(area, block).is_none() => body.clear(),
            StatementKind::Region(_, body) | StatementKind::While(_, body) => descend(body),
            StatementKind::If(_, then, otherwise) => [then, otherwise].into_iter().for_each(&mut descend),
            StatementKind::Assign(..) | StatementKind::Require(..) => {}
        }
    }
    let (blocks, _) = extents_of(stencil);
    let statements = stencil.loops.iter_mut().flat_map(|each| &mut each.body);
    statements.zip(blocks).for_each(|(statement, block)| remove_from(statement, block));
}

/// Returns the extent on which each statement at the top of a loop runs, and the extent of each variable.
fn extents_of(stencil: &Stencil) -> (Vec<Extent>, Vec<Option<Extent>>) {
    let (statements, mut extents) =
        (stencil.loops.iter().flat_map(|each| &each.body), vec![None; stencil.variables.len()]);
    let mut blocks = Vec::from_iter(statements.rev().map(|statement| extend(statement, &mut extents)));
    blocks.reverse();
    (blocks, extents)
}

fn record(touch: Touch, uses: &mut [Use]) {
    let (variable, is_write) = match touch {
        Touch::Scalar(variable) => (variable, false),
        Touch::Read(access) => (access.variable, false),
        Touch::Write(access) => (access.variable, true),
    };
    uses[variable] = match (uses[variable], is_write) {
        (Use::None, false) => Use::Read,
        (Use::None, true) => Use::Write,
        (Use::Read, true) => Use::ReadWrite,
        (so_far, _) => so_far,
    };
}

fn union(a: Extent, b: Extent) -> Extent {
    [0, 1].map(|axis| [a[axis][0].min(b[axis][0]), a[axis][1].max(b[axis][1])])
}

/// Returns the extent on which a statement runs, given the `extents` of the fields after it, and adds its own accesses.
fn extend(statement: &Statement, extents: &mut [Option<Extent>]) -> Extent {
    let targets = statement.writes().into_iter().map(|target| *extents[target.variable].get_or_insert_default());
    let block = targets.fold(Extent::default(), union);
    // GT4Py takes a read inside an index to run on the whole block, whatever region it is in.
    let mut in_indices = FxHashSet::default();
    statement.visit(&mut |touch, _| {
        let mut note = |inner: Touch| in_indices.extend(inner.access().map(std::ptr::from_ref));
        touch.access().inspect(|access| access.visit_indices(&mut note));
    });
    statement.visit(&mut |touch, regions| {
        let Some(access) = touch.access() else { return };
        let shifted = |extent: Extent| [0, 1].map(|axis| extent[axis].map(|end| end + access.offset[axis]));
        let reached = match regions.last().filter(|_| !in_indices.contains(&std::ptr::from_ref(access))) {
            Some(region) => part_in(region, block).map(|part| union(shifted(part), Extent::default())),
            None => Some(shifted(block)),
        };
        let known = &mut extents[access.variable];
        *known = known.iter().copied().chain(reached).reduce(union);
    });
    block
}

/// Returns the part of an extent that lies in a region, or `None` if GT4Py takes the region to lie outside it.
fn part_in(region: &Area, extent: Extent) -> Option<Extent> {
    let along = |Span { start, stop }: Span, [low, high]: [i64; 2]| {
        let is_outside = match (start, stop) {
            (Bound::Low, Bound::Start(stop)) => stop <= low,
            (Bound::Start(start), Bound::Start(stop)) => start < low && stop <= low,
            (Bound::End(start), Bound::High) => start > high,
            (Bound::End(start), Bound::End(stop)) => stop > high && start > high,
            _ => false,
        };
        let first = match start {
            Bound::Low => low,
            Bound::Start(start) => low.max(start),
            Bound::End(_) | Bound::High => low + FAR,
        };
        let last = match stop {
            Bound::High => high,
            Bound::End(stop) => high.min(stop),
            Bound::Start(_) | Bound::Low => high - FAR,
        };
        (!is_outside).then_some([first, last])
    };
    Some([along(region[0], extent[0])?, along(region[1], extent[1])?])
}

fn fixed_loops(stencil: &Stencil) -> impl Iterator<Item = &Loop> {
    stencil.loops.iter().filter(|each| !each.has_computed_interval)
}

/// Returns how far each variable is accessed above the domain's first level and below its last, where that is known.
fn vertical_halos(stencil: &Stencil) -> Result<Vec<[Option<i64>; 2]>, ImportError> {
    let (mut halos, mut outside) = (vec![[None; 2]; stencil.variables.len()], None);
    for each in fixed_loops(stencil) {
        let mut reach = |touch: Touch, _: &[Area]| {
            let Some((access, offset)) = touch.access().and_then(|one| Some((one, one.fixed_offset()?))) else {
                return;
            };
            let ([low, high], levels) = (&mut halos[access.variable], each.levels.shifted(offset));
            if let Bound::Start(start) = levels.start {
                *low = Some(-start).max(*low);
            }
            if let Bound::End(stop) = levels.stop {
                *high = Some(stop).max(*high);
            }
            if (*low).max(*high) > Some(0) && each.temporaries.contains(&access.variable) {
                outside.get_or_insert((access.variable, access.position));
            }
        };
        each.body.iter().for_each(|statement| statement.visit(&mut reach));
    }
    let Some((variable, position)) = outside else { return Ok(halos) };
    let name = &stencil.variables[variable].name;
    Err(stencil
        .error(position, &format!("Invalid access with offset in k to temporary field {name}: it leaves the domain")))
}

fn least_levels(stencil: &Stencil) -> i64 {
    let (mut top, mut bottom, mut middle) = (0, 0, 0);
    for each in fixed_loops(stencil) {
        match (each.levels.start, each.levels.stop) {
            (Bound::Start(0), Bound::End(0)) => {}
            (Bound::Start(start), Bound::End(stop)) => middle = middle.max(start - stop + 1),
            (Bound::Start(_), Bound::Start(stop)) => top = top.max(stop),
            (Bound::End(start), _) => bottom = bottom.max(-start),
            _ => {}
        }
    }
    middle.max(top + bottom)
}
