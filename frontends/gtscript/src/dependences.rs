//! Finds which statements of a loop depend on which, and divides the loop into groups that run one after the other.
//!
//! A *step* is a statement at the top of a loop. Steps that depend on each other in a circle, through an earlier level,
//! form a recurrence. A loop is divided only where it must be: at a sideways read of what it computes, and between
//! steps that are needed in different areas. So a loop usually becomes one scan, or, with no recurrence, plain applies.

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use crate::program::Importer;
use crate::space::{Area, Span};
use crate::syntax::{Order, Position};
use crate::tree::{Access, Statement, StatementKind, Touch, VariableId};

/// The most levels that a scan carries of one variable. A recurrence that reaches further back keeps it in an array.
const MOST_LEVELS_CARRIED: i64 = 8;

/// The steps that one loop runs at each level. A parallel loop is one `Sweep` for each of its statements.
pub struct Sweep<'a> {
    pub order: Order,
    pub levels: Span,
    pub position: Option<Position>,
    pub steps: Vec<Step<'a>>,
    /// The last step that writes each variable.
    pub last_writer: FxHashMap<VariableId, usize>,
    /// The variables that the loop writes and also accesses at computed indices, or far behind, or writes at other
    /// levels. They live in a column's arrays.
    pub arrays: Vec<VariableId>,
    /// The strongly connected sets of steps, each after all that it depends on.
    pub components: Vec<Vec<usize>>,
}

pub struct Step<'a> {
    pub statement: &'a Statement,
    /// The region that the whole statement lies in. In a recurrence it shrinks to what is needed of this step.
    pub region: Area,
    /// The variables that the step writes.
    pub writes: Vec<VariableId>,
    /// The variables whose value at this level the step reads or only partly replaces, each with the latest earlier
    /// step that writes it.
    pub inputs: Vec<(VariableId, Option<usize>)>,
    pub edges: Vec<Edge<'a>>,
    /// The steps that this one must share a recurrence with, whether or not it uses their values.
    ties: Vec<usize>,
    /// The area in which the step's results are needed, or `None` if they are not.
    pub need: Option<Area>,
}

/// A step's dependence on the value that the step `source` gives a variable.
#[derive(Clone)]
pub struct Edge<'a> {
    pub source: usize,
    pub variable: VariableId,
    /// The read and the regions around it, or `None` for a value that the step may leave as it is.
    pub read: Option<(&'a Access, Vec<Area>)>,
}

/// Steps that are needed in the same area, in the order in which they run.
pub struct Group {
    pub steps: Vec<usize>,
    pub need: Area,
    /// Whether the steps must run level by level, or share arrays.
    pub is_recurrent: bool,
}

impl Edge<'_> {
    fn sideways_read(&self) -> Option<&Access> {
        self.read.as_ref().map(|read| read.0).filter(|read| read.is_sideways())
    }
}

impl Sweep<'_> {
    /// Returns how many levels ago the loop was at a fixed offset, if it can have been there.
    pub fn levels_behind(&self, offset: i64) -> Option<i64> {
        let behind = match self.order {
            Order::Parallel => return None,
            Order::Forward => -offset,
            Order::Backward => offset,
        };
        (behind > 0 && self.levels.length().is_none_or(|length| behind < length)).then_some(behind)
    }

    /// Returns the offset of the level that the loop visits before the current one.
    pub fn previous(&self) -> i64 {
        if self.order == Order::Backward { 1 } else { -1 }
    }

    fn is_cyclic(&self, component: &[usize]) -> bool {
        let step = &self.steps[component[0]];
        component.len() > 1 || !step.ties.is_empty() || step.edges.iter().any(|edge| edge.source == component[0])
    }

    /// Returns the groups of the steps that are needed, each after all that it depends on.
    pub fn groups(&self) -> Vec<Group> {
        let (mut ranks, mut groups) = (vec![0; self.steps.len()], Vec::<(usize, Group)>::new());
        for component in &self.components {
            let Some(need) = self.steps[component[0]].need else { continue };
            let rank_after = |edge: &Edge| {
                let is_apart = edge.sideways_read().is_some() || self.steps[edge.source].need != Some(need);
                ranks[edge.source] + usize::from(is_apart)
            };
            let edges = component.iter().flat_map(|&step| &self.steps[step].edges);
            let rank = edges.map(rank_after).max().unwrap_or(0);
            component.iter().for_each(|&step| ranks[step] = rank);
            let known = groups.iter().position(|(other, group)| (*other, group.need) == (rank, need));
            let number = known.unwrap_or_else(|| {
                groups.push((rank, Group { steps: Vec::new(), need, is_recurrent: false }));
                groups.len() - 1
            });
            groups[number].1.steps.extend(component);
            groups[number].1.is_recurrent |= self.is_cyclic(component);
        }
        groups.sort_by_key(|(rank, _)| *rank);
        let in_order = |(_, mut group): (usize, Group)| {
            if group.is_recurrent {
                group.steps.sort_unstable();
            }
            group
        };
        groups.into_iter().map(in_order).collect()
    }
}

impl<'a> Importer<'a> {
    /// Analyses statements that run level by level, each with the region that it lies in.
    pub fn sweep(
        &mut self,
        order: Order,
        levels: Span,
        position: Option<Position>,
        statements: &[(&'a Statement, Area)],
    ) -> Result<Sweep<'a>> {
        let (mut steps, mut last_writer) = (Vec::new(), FxHashMap::default());
        for &(statement, region) in statements {
            let mut writes = Vec::from_iter(statement.writes().iter().map(|target| self.storage[target.variable]));
            writes.sort_unstable();
            writes.dedup();
            last_writer.extend(writes.iter().map(|&variable| (variable, steps.len())));
            steps.push(Step {
                statement,
                region,
                writes,
                inputs: Vec::new(),
                edges: Vec::new(),
                ties: Vec::new(),
                need: None,
            });
        }
        let mut sweep =
            Sweep { order, levels, position, steps, last_writer, arrays: Vec::new(), components: Vec::new() };
        sweep.arrays = self.arrays_of(&sweep);
        self.add_edges(&mut sweep);
        self.tie_shared_storage(&mut sweep);
        let sources =
            |step: &Step| step.edges.iter().map(|edge| edge.source).chain(step.ties.iter().copied()).collect();
        sweep.components = strongly_connected(&Vec::from_iter(sweep.steps.iter().map(sources)));
        for component in &sweep.components {
            let edges = component.iter().flat_map(|&step| &sweep.steps[step].edges);
            let is_inside = |edge: &&Edge| component.binary_search(&edge.source).is_ok();
            if let Some(read) = edges.filter(is_inside).find_map(Edge::sideways_read) {
                let name = &self.stencil.variables[read.variable].name;
                let problem = format!(
                    "`{name}` is read in another column, but is part of this loop's recurrence; finish it in a \
                     computation of its own"
                );
                return Err(self.error_at(read.position, problem));
            }
        }
        Ok(sweep)
    }

    fn arrays_of(&self, sweep: &Sweep) -> Vec<VariableId> {
        let mut arrays = Vec::new();
        let mut note = |touch: Touch, _: &[Area]| {
            let Some(access) = touch.access() else { return };
            let is_elsewhere = match (touch, access.fixed_offset()) {
                (Touch::Write(_), offset) => offset != Some(0),
                (_, None) => sweep.order != Order::Parallel,
                (_, Some(offset)) => sweep.levels_behind(offset) > Some(MOST_LEVELS_CARRIED),
            };
            let variable = self.storage[access.variable];
            if (is_elsewhere || access.literal_data().is_none()) && sweep.last_writer.contains_key(&variable) {
                arrays.push(variable);
            }
        };
        sweep.steps.iter().for_each(|step| step.statement.visit(&mut note));
        arrays.sort_unstable();
        arrays.dedup();
        arrays
    }

    fn add_edges(&self, sweep: &mut Sweep<'a>) {
        let mut latest = FxHashMap::<VariableId, usize>::default();
        for number in 0..sweep.steps.len() {
            let step = &sweep.steps[number];
            let mut uses = Vec::new();
            step.statement.visit(&mut |touch, regions| {
                if let Touch::Read(read) = touch {
                    uses.push((self.storage[read.variable], Some((read, [regions, &[step.region]].concat()))));
                }
            });
            let replaces_all = step.region == [Span::ALL; 2]
                && matches!(&step.statement.kind, StatementKind::Assign(target, _) if target.data.is_empty());
            uses.extend(step.writes.iter().filter(|_| !replaces_all).map(|&variable| (variable, None)));

            let (mut inputs, mut edges) = (Vec::new(), Vec::new());
            for (variable, read) in uses {
                let Some(&last) = sweep.last_writer.get(&variable) else { continue };
                let mut offset = read.as_ref().map_or(Some(0), |(read, _)| read.fixed_offset());
                let mut source = None;
                if offset == Some(0) {
                    source = latest.get(&variable).copied();
                    inputs.push((variable, source));
                    // A field without levels holds what the previous level has left in it.
                    offset =
                        (source.is_none() && !self.stencil.variables[variable].has_levels()).then(|| sweep.previous());
                }
                let is_behind = offset.and_then(|offset| sweep.levels_behind(offset)).is_some();
                let mut sources = Vec::from_iter(source.or(is_behind.then_some(last)));
                if sweep.arrays.contains(&variable) {
                    sources = (0..=last).filter(|&other| sweep.steps[other].writes.contains(&variable)).collect();
                }
                edges.extend(sources.into_iter().map(|source| Edge { source, variable, read: read.clone() }));
            }
            inputs.sort_unstable();
            inputs.dedup();
            latest.extend(step.writes.iter().map(|&variable| (variable, number)));
            (sweep.steps[number].inputs, sweep.steps[number].edges) = (inputs, edges);
        }
    }

    /// Puts all users of an array into one recurrence, and likewise all writers of a field with data dimensions.
    fn tie_shared_storage(&self, sweep: &mut Sweep) {
        let targets = sweep.steps.iter().flat_map(|step| step.statement.writes());
        let elsewhere = targets.filter(|target| target.fixed_offset() != Some(0));
        let scattered = Vec::from_iter(elsewhere.map(|target| self.storage[target.variable]));
        for number in 0..sweep.steps.len() {
            let step = &sweep.steps[number];
            let has_data = |variable: &&VariableId| !self.stencil.variables[**variable].data.is_empty();
            let written = step.writes.iter().filter(has_data).filter(|variable| sweep.last_writer[variable] != number);
            // A level that nothing changes any more can as well be read from the finished array.
            let is_final = |Edge { variable, read, .. }: &Edge| {
                read.as_ref().is_some_and(|(read, _)| read.fixed_offset() == Some(0))
                    && sweep.last_writer[variable] < number
                    && self.stencil.variables[*variable].has_levels()
                    && !scattered.contains(variable)
            };
            let used = step.edges.iter().filter(|edge| !is_final(edge)).map(|edge| &edge.variable).chain(&step.writes);
            let shared = used.filter(|variable| sweep.arrays.contains(variable)).chain(written);
            for last in Vec::from_iter(shared.map(|variable| sweep.last_writer[variable])) {
                sweep.steps[number].ties.push(last);
                sweep.steps[last].ties.push(number);
            }
        }
    }
}

/// Returns the strongly connected components of a graph, by Tarjan's algorithm. Each is sorted, and follows all that
/// its edges lead to.
fn strongly_connected(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    /// The mark of a node whose component is complete.
    const DONE: usize = usize::MAX;

    fn visit(
        node: usize,
        edges: &[Vec<usize>],
        low: &mut [usize],
        stack: &mut Vec<usize>,
        found: &mut Vec<Vec<usize>>,
    ) {
        stack.push(node);
        let depth = stack.len();
        low[node] = depth;
        for &next in &edges[node] {
            if low[next] == 0 {
                visit(next, edges, low, stack, found);
            }
            low[node] = low[node].min(low[next]);
        }
        if low[node] == depth {
            let mut component = stack.split_off(depth - 1);
            component.iter().for_each(|&member| low[member] = DONE);
            component.sort_unstable();
            found.push(component);
        }
    }

    let (mut low, mut found) = (vec![0; edges.len()], Vec::new());
    for node in 0..edges.len() {
        if low[node] == 0 {
            visit(node, edges, &mut low, &mut Vec::new(), &mut found);
        }
    }
    found
}
