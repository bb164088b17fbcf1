//! What lies behind each producer: the work and the memory that inlining it, and all that it reads, brings along.

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;

use crate::analysis::machine::Machine;
use crate::analysis::paths::{Distance, Path, Paths};
use crate::analysis::stage::Producer;
use crate::analysis::weights::op_weight;

/// The work for one point.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    /// In additions.
    pub arithmetic: f64,
    /// Reads that run along with the point.
    pub reads: f64,
    /// Reads that jump from one point to the next.
    pub gathers: f64,
    /// The number of ops, which costs compile time.
    pub size: f64,
}

impl Effort {
    fn add(&mut self, other: Effort) {
        self.arithmetic += other.arithmetic;
        self.reads += other.reads;
        self.gathers += other.gathers;
        self.size += other.size;
    }

    /// The same at a position that jumps.
    pub fn gathered(self) -> Effort {
        Effort { reads: 0.0, gathers: self.reads + self.gathers, ..self }
    }
}

struct Input {
    op: Op,
    /// Read where the point itself lies, if along fewer dimensions.
    aligned: bool,
    gathered: bool,
}

struct Node {
    own: Effort,
    /// One per distinct access.
    inputs: Vec<Input>,
    /// The loads and scans that it reads, directly or through applies, and from how far.
    leaves: Vec<(Op, Distance)>,
    /// Once it has been asked for.
    total: Option<Effort>,
}

pub struct Cones(FxHashMap<Op, Node>);

impl Cones {
    pub fn new(program: ops::Program, machine: &Machine, paths: &mut Paths) -> Self {
        let mut cones = Self(FxHashMap::default());
        program.body().ops().into_iter().for_each(|op| cones.add(op, machine, paths));
        cones
    }

    /// Takes a load or a producer whose inputs have been added.
    pub fn add(&mut self, op: Op, machine: &Machine, paths: &mut Paths) {
        if ops::Load::of(op).is_some() {
            let leaves = vec![(op, Distance::Point)];
            self.0.insert(op, Node { own: Effort::default(), inputs: Vec::new(), leaves, total: None });
        }
        let Some(producer) = Producer::of(op) else { return };
        let (dims, inner) = (producer.dims(), producer.descendants());
        let (horizontal, lanes) = (machine.horizontal(&dims), machine.contiguous_dim(&dims));
        let mut node = Node { own: Effort::default(), inputs: Vec::new(), leaves: Vec::new(), total: None };
        node.own.arithmetic = inner.iter().map(|&op| op_weight(op)).sum();
        let mut seen: FxHashSet<(Value, Vec<Path>)> = FxHashSet::default();
        let mut leaves = FxHashMap::default();
        for access in ops::Access::among(inner.iter().copied()) {
            let (input, along) = (access.temp().def().expect("a temp is a result"), paths.of_access(access));
            if !seen.insert((access.temp(), along.clone())) {
                continue;
            }
            let input_dims = access.temp().ty().dims();
            let aligned = along.iter().zip(&input_dims).all(|(&path, &dim)| paths.is_axis(path, dim));
            let gathered = lanes.is_some_and(|dim| paths.jumps(&along, dim));
            let same_columns = machine.horizontal(&input_dims) == horizontal;
            let distance = if same_columns { paths.distance(access, &dims, &horizontal) } else { Distance::Far };
            let own_leaf = [(input, Distance::Point)];
            let behind = if ops::Apply::of(input).is_some() { &self.0[&input].leaves } else { own_leaf.as_slice() };
            for &(leaf, further) in behind {
                let number = *leaves.entry(leaf).or_insert_with(|| {
                    node.leaves.push((leaf, Distance::Point));
                    node.leaves.len() - 1
                });
                node.leaves[number].1 = node.leaves[number].1.max(distance).max(further);
            }
            if !aligned {
                // Now, while the inputs' totals are at hand, so that no recursion follows a long chain later.
                self.effort(input);
            }
            node.inputs.push(Input { op: input, aligned, gathered });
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

    /// The loads and scans that must be read to have an op's value.
    pub fn leaves(&self, op: Op) -> Vec<Op> {
        if ops::Apply::of(op).is_some() { self.0[&op].leaves.iter().map(|leaf| leaf.0).collect() } else { vec![op] }
    }

    /// Whether at most one of the leaves is as large as the op, and that one is read only in the op's column.
    pub fn reads_one_column_at_most(&self, op: Op) -> bool {
        let rank = |op: Op| op.result(0).ty().dims().len();
        let mut large = self.0[&op].leaves.iter().filter(|leaf| rank(leaf.0) >= rank(op));
        large.next().is_none_or(|leaf| leaf.1 < Distance::Far) && large.next().is_none()
    }

    /// The fields that computing an op reads, and from how far.
    pub fn fields_read(&self, op: Op) -> impl Iterator<Item = (Value, Distance)> {
        self.0[&op].leaves.iter().filter_map(|&(leaf, distance)| Some((ops::Load::of(leaf)?.field(), distance)))
    }

    /// The work for one point of an op, if every apply behind it is inlined.
    pub fn effort(&mut self, op: Op) -> Effort {
        if let Some(total) = self.0[&op].total {
            return total;
        }
        let rank = |op: Op| op.result(0).ty().dims().len();
        let mut total = Effort::default();
        let (mut seen, mut unvisited) = (FxHashSet::default(), vec![op]);
        while let Some(next) = unvisited.pop() {
            if ops::Apply::of(next).is_none() {
                total.add(Effort { reads: 1.0, size: 1.0, ..Effort::default() });
                continue;
            }
            let node = &self.0[&next];
            total.add(node.own);
            for input in &node.inputs {
                if !input.aligned {
                    let effort = self.0[&input.op].total.unwrap_or_default();
                    let jumps = input.gathered && rank(input.op) >= rank(op).min(2);
                    total.add(if jumps { effort.gathered() } else { effort });
                } else if seen.insert(input.op) {
                    unvisited.push(input.op);
                }
            }
        }
        self.0.get_mut(&op).expect("the op has been added").total = Some(total);
        total
    }
}
