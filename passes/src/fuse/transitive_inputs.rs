//! Summarises each producer's transitive inputs: the arithmetic and the reads that inlining it, and everything that it
//! is computed from, would bring along.

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use super::rims::Rim;
use crate::analysis::facts::ProgramFacts;
use crate::analysis::paths::{Distance, Path, Paths};
use crate::target::gpu::ThreadReads;
use crate::target::prices::{MemoryPrices, ReadPrices};
use crate::target::workload;

/// The work of computing one point.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    /// The cost of the arithmetic, in additions.
    pub arithmetic: f64,
    /// Reads of large fields, which have both columns and levels.
    pub large_reads: Reads,
    /// Reads of fields that lack the vertical or the horizontal dimension.
    pub coefficient_reads: Reads,
    /// The number of ops, which costs compile time.
    pub size: f64,
}

/// A count of reads, by how their positions are found.
#[derive(Clone, Copy, Default)]
pub struct Reads {
    /// Reads at the point itself, or at an offset from it.
    pub direct: f64,
    /// Reads at a position that comes from a table or from data.
    pub gathered: f64,
}

impl Effort {
    pub fn one_read(is_large: bool) -> Self {
        let one = Reads { direct: 1.0, gathered: 0.0 };
        let (large_reads, coefficient_reads) = if is_large { (one, Reads::default()) } else { (Reads::default(), one) };
        Self { arithmetic: 0.0, large_reads, coefficient_reads, size: 1.0 }
    }

    fn add(&mut self, other: Effort) {
        self.arithmetic += other.arithmetic;
        self.size += other.size;
        for (own, other) in
            [(&mut self.large_reads, other.large_reads), (&mut self.coefficient_reads, other.coefficient_reads)]
        {
            own.direct += other.direct;
            own.gathered += other.gathered;
        }
    }

    /// Returns this effort for work that is done at only a `share` of the points. Its size stays the same.
    fn at_share(self, share: f64) -> Effort {
        let [large_reads, coefficient_reads] = [self.large_reads, self.coefficient_reads]
            .map(|reads| Reads { direct: share * reads.direct, gathered: share * reads.gathered });
        Effort { arithmetic: share * self.arithmetic, large_reads, coefficient_reads, ..self }
    }

    /// Returns this effort with every read counted as a gather, as it is when the point itself comes from a table.
    pub fn gathered(self) -> Effort {
        let [large_reads, coefficient_reads] = [self.large_reads, self.coefficient_reads]
            .map(|reads| Reads { direct: 0.0, gathered: reads.direct + reads.gathered });
        Effort { large_reads, coefficient_reads, ..self }
    }

    /// Returns the registers that these reads take on a GPU, in double precision.
    pub fn registers(self) -> f64 {
        let [coefficients, large] =
            [self.coefficient_reads, self.large_reads].map(|reads| 2.0 * (reads.direct + reads.gathered));
        ThreadReads { kept: coefficients + self.large_reads.gathered, per_level: large }.registers()
    }

    /// Returns the cost of the arithmetic and the reads together, in additions.
    pub fn price(self, prices: &MemoryPrices) -> f64 {
        let reads = |reads: Reads, each: ReadPrices| reads.direct * each.direct + reads.gathered * each.gathered;
        self.arithmetic
            + reads(self.large_reads, prices.large_read)
            + reads(self.coefficient_reads, prices.coefficient_read)
    }
}

/// One distinct access that a producer makes.
struct Input {
    op: Op,
    /// The access's position along each dimension of `op`.
    along: Vec<Path>,
    /// Whether the access is at the producer's own point, though perhaps along fewer dimensions.
    aligned: bool,
    gathered: bool,
}

/// The summary of one load or producer.
struct Node {
    /// The work in the op's own body, without that of its inputs.
    own: Effort,
    is_large: bool,
    /// Whether the op is needed only at an edge or a corner of a structured grid.
    is_on_rim: bool,
    /// Whether the op's readers should expect to find its values in memory or in a halo stage, and not inlined.
    is_kept: bool,
    /// One entry for each distinct access.
    inputs: Vec<Input>,
    /// The loads and other ops that cannot be inlined which the op reads, directly or through applies. Each comes with
    /// the greatest distance from which it is read.
    leaves: Vec<(Op, Distance)>,
    /// The tables that the op reads, directly or through applies.
    tables: Vec<Value>,
    /// The cached result of [`TransitiveInputs::effort`].
    total: Option<Effort>,
}

impl Node {
    fn new(op: Op, facts: &ProgramFacts) -> Self {
        let is_large = facts.is_large(op.result(0));
        Self {
            own: Effort::default(),
            is_large,
            is_on_rim: Producer::of(op).is_some_and(|producer| !Rim::of(&producer.domain(), facts).is_interior()),
            is_kept: !may_be_inlined(op),
            inputs: Vec::new(),
            leaves: Vec::new(),
            tables: Vec::new(),
            total: None,
        }
    }
}

fn may_be_inlined(op: Op) -> bool {
    ops::Apply::of(op).is_some_and(|apply| apply.producer().placement() != Some(ops::Placement::Materialize))
}

/// Whether a producer is read from several neighbouring columns of a structured grid. Such a producer is either cheap
/// or will not be inlined.
fn is_shared_by_columns(producer: Producer, facts: &ProgramFacts, paths: &mut Paths) -> bool {
    let (dims, mut columns) = (producer.dims(), FxHashSet::default());
    for access in ops::Access::among(producer.results().into_iter().flat_map(Value::users)) {
        let along = paths.of_access(access).into_iter().zip(&dims);
        let horizontal = along.filter(|&(_, &dim)| facts.kind(dim) == DimKind::Horizontal);
        columns.extend(horizontal.map(|(path, &dim)| paths.offset(path, dim)).collect::<Option<Vec<_>>>());
    }
    columns.len() > 1
}

/// The summary of the transitive inputs of each load and producer in a program.
pub struct TransitiveInputs(FxHashMap<Op, Node>);

impl TransitiveInputs {
    pub fn new(program: ops::Program, facts: &ProgramFacts, paths: &mut Paths) -> Self {
        let mut transitive_inputs = Self(FxHashMap::default());
        program.statements().into_iter().for_each(|op| transitive_inputs.add(op, facts, paths));
        transitive_inputs
    }

    /// Records a load or a producer, whose inputs must have been recorded already. Other ops are ignored.
    pub fn add(&mut self, op: Op, facts: &ProgramFacts, paths: &mut Paths) {
        if ops::Load::of(op).is_some() {
            let leaves = vec![(op, Distance::Point)];
            self.0.insert(op, Node { leaves, ..Node::new(op, facts) });
        }
        let Some(producer) = Producer::of(op) else { return };
        let (dims, inner) = (producer.dims(), producer.descendants());
        let horizontal = facts.horizontal(&dims);
        let mut node = Node::new(op, facts);
        node.is_kept |= is_shared_by_columns(producer, facts, paths);
        node.own.arithmetic = inner.iter().map(|&op| facts.machine.price(op)).sum();
        let mut seen: FxHashSet<(Value, Vec<Path>)> = FxHashSet::default();
        let mut leaves = FxHashMap::default();
        for access in ops::Access::among(inner.iter().copied()) {
            let (input, along) = (access.temp().def().expect("a temp is a result"), paths.of_access(access));
            if !seen.insert((access.temp(), along.clone())) {
                continue;
            }
            let input_dims = access.temp().ty().dims();
            let aligned = along.iter().zip(&input_dims).all(|(&path, &dim)| paths.is_axis(path, dim));
            let gathered = paths.is_gathered(&along);
            let same_columns = facts.horizontal(&input_dims) == horizontal;
            let distance = if same_columns { paths.distance(access, &dims, &horizontal) } else { Distance::Far };
            let own_leaf = [(input, Distance::Point)];
            let source = if may_be_inlined(input) { &self.0[&input].leaves } else { own_leaf.as_slice() };
            for &(leaf, further) in source {
                let number = *leaves.entry(leaf).or_insert_with(|| {
                    node.leaves.push((leaf, Distance::Point));
                    node.leaves.len() - 1
                });
                node.leaves[number].1 = node.leaves[number].1.max(distance).max(further);
            }
            if !aligned {
                // Cache the input's effort now, while those of its own inputs are known, so that `effort` need not
                // recurse along a long chain.
                self.effort(input);
            }
            node.inputs.push(Input { op: input, along, aligned, gathered });
        }
        let source = node.inputs.iter().filter(|input| ops::Apply::of(input.op).is_some());
        let source = source.flat_map(|input| self.0[&input.op].tables.iter().copied());
        for table in ops::Lookup::among(inner.iter().copied()).map(ops::Lookup::table).chain(source) {
            if !node.tables.contains(&table) {
                node.tables.push(table);
            }
        }
        node.own.size = (inner.len() - 1 - node.inputs.len()) as f64;
        self.0.insert(op, node);
    }

    pub fn forget(&mut self, op: Op) {
        self.0.remove(&op);
    }

    pub fn inputs(&self, op: Op) -> impl Iterator<Item = Op> {
        self.0[&op].inputs.iter().map(|input| input.op)
    }

    /// Returns each distinct access that an op makes: the op that it reads, and the position.
    pub fn reads(&self, op: Op) -> impl Iterator<Item = (Op, &[Path])> {
        self.0[&op].inputs.iter().map(|input| (input.op, input.along.as_slice()))
    }

    pub fn own_arithmetic(&self, op: Op) -> f64 {
        self.0[&op].own.arithmetic
    }

    /// Whether an op's readers should expect to find its values in memory or in a halo stage, and not inlined.
    pub fn is_kept(&self, op: Op) -> bool {
        self.0[&op].is_kept
    }

    /// Returns the tables that an op reads, directly or through applies.
    pub fn tables(&self, op: Op) -> &[Value] {
        &self.0[&op].tables
    }

    /// Returns an op's *leaves*: the loads and other ops that cannot be inlined which must be read to get its value.
    pub fn leaves(&self, op: Op) -> Vec<Op> {
        if may_be_inlined(op) { self.0[&op].leaves.iter().map(|leaf| leaf.0).collect() } else { vec![op] }
    }

    /// Whether at most one of an op's leaves has as many dimensions as the op, and is read only in the op's own column.
    pub fn reads_one_column_at_most(&self, op: Op) -> bool {
        let rank = |op: Op| op.result(0).ty().dims().len();
        let mut large = self.0[&op].leaves.iter().filter(|leaf| rank(leaf.0) >= rank(op));
        large.next().is_none_or(|leaf| leaf.1 < Distance::Far) && large.next().is_none()
    }

    /// Returns the fields that computing an op reads, each with the greatest distance from which it is read.
    pub fn fields_read(&self, op: Op) -> impl Iterator<Item = (Value, Distance)> {
        self.0[&op].leaves.iter().filter_map(|&(leaf, distance)| Some((ops::Load::of(leaf)?.field(), distance)))
    }

    /// Returns the work for one point of an op, with all its transitive inputs inlined but those expected to be kept.
    pub fn effort(&mut self, op: Op) -> Effort {
        if let Some(total) = self.0[&op].total {
            return total;
        }
        let mut total = Effort::default();
        let (mut seen, mut unvisited) = (FxHashSet::default(), vec![op]);
        while let Some(next) = unvisited.pop() {
            if ops::Apply::of(next).is_none() {
                total.add(Effort::one_read(self.0[&next].is_large));
                continue;
            }
            let node = &self.0[&next];
            let share = if node.is_on_rim && !self.0[&op].is_on_rim { workload::RIM_SHARE } else { 1.0 };
            total.add(node.own.at_share(share));
            for input in &node.inputs {
                let source = &self.0[&input.op];
                if !input.aligned || source.is_kept && seen.insert(input.op) {
                    let effort = if source.is_kept {
                        Effort::one_read(source.is_large)
                    } else {
                        source.total.unwrap_or_default()
                    };
                    total.add(if input.gathered { effort.gathered() } else { effort }.at_share(share));
                } else if seen.insert(input.op) {
                    unvisited.push(input.op);
                }
            }
        }
        self.0.get_mut(&op).expect("the op has been added").total = Some(total);
        total
    }
}
