//! What a pass knows beside the IR: the machine, the options, and the layout of the program's arguments.

use rustc_hash::FxHashMap;
use stencil_base::Fusion;
use stencil_dialects::prelude::*;

use stencil_base::ParamFacts;

use crate::options::Options;
use crate::target::prices::MemoryPrices;
use crate::target::{Layout, Machine, workload};

/// The facts about one program and its target machine that passes base their decisions on.
pub struct ProgramFacts<'a> {
    pub options: &'a Options,
    pub machine: Machine,
    program: ops::Program,
    params: Vec<ParamFacts>,
    tables: Vec<TableType>,
    kinds: FxHashMap<Dim, DimKind>,
    /// The number of large fields that are contiguous along each dimension.
    contiguous_counts: FxHashMap<Dim, usize>,
    /// The kind of dimension along which most large fields are contiguous.
    contiguous: DimKind,
    blocked_dims: Vec<Dim>,
}

impl<'a> ProgramFacts<'a> {
    pub fn new(program: ops::Program, options: &'a Options) -> Self {
        let mut facts = Self {
            options,
            program,
            machine: options.machine(),
            params: program.facts(),
            tables: program.params().into_iter().filter_map(|param| param.ty().as_table()).collect(),
            kinds: program.declared_dims().into_iter().collect(),
            contiguous_counts: FxHashMap::default(),
            contiguous: DimKind::Vertical,
            blocked_dims: Vec::new(),
        };
        for (param, known) in program.params().into_iter().zip(&facts.params) {
            let dim = known.blocked_axis.map(|axis| param.ty().dims()[axis]);
            facts.blocked_dims.extend(dim.filter(|dim| !facts.blocked_dims.contains(dim)));
        }
        for field in program.params().into_iter().filter(|param| param.ty().is_field() && param.is_used()) {
            if let Some(dim) = facts.unit_dim(field).filter(|_| facts.is_large(field)) {
                *facts.contiguous_counts.entry(dim).or_default() += 1;
            }
        }
        let usual = match facts.machine.usual_layout {
            Layout::HorizontalContiguous => DimKind::Horizontal,
            Layout::VerticalContiguous => DimKind::Vertical,
        };
        let count_for = |kind| {
            facts.contiguous_counts.iter().filter(|(dim, _)| facts.kind(**dim) == kind).map(|(_, n)| n).sum::<usize>()
        };
        let kinds = [DimKind::Data, DimKind::Horizontal, DimKind::Vertical];
        facts.contiguous = kinds.into_iter().max_by_key(|&kind| (count_for(kind), kind == usual)).unwrap_or(usual);
        facts
    }

    pub fn kind(&self, dim: Dim) -> DimKind {
        self.kinds.get(&dim).copied().unwrap_or(DimKind::Data)
    }

    pub fn horizontal(&self, dims: &[Dim]) -> Vec<Dim> {
        dims.iter().copied().filter(|&dim| self.kind(dim) == DimKind::Horizontal).collect()
    }

    /// Whether a field or temp has more than one dimension that is not local, such as both columns and levels.
    pub fn is_large(&self, value: Value) -> bool {
        value.ty().dims().into_iter().filter(|&dim| self.kind(dim) != DimKind::Local).count() > 1
    }

    /// Whether the program works on a structured grid: it has several horizontal dimensions, and no tables.
    pub fn is_structured(&self) -> bool {
        self.tables.is_empty() && self.kinds.values().filter(|&&kind| kind == DimKind::Horizontal).count() > 1
    }

    pub fn layout(&self) -> Layout {
        // Fields that are contiguous along a data dimension, such as tracers, count as vertical-contiguous.
        if self.contiguous == DimKind::Horizontal { Layout::HorizontalContiguous } else { Layout::VerticalContiguous }
    }

    pub fn is_vertical_contiguous(&self) -> bool {
        self.layout() == Layout::VerticalContiguous
    }

    pub fn memory_prices(&self) -> MemoryPrices {
        self.machine.memory_prices(self.layout())
    }

    /// Estimates the size of a mesh's dimension, relative to the number of cells of a triangular mesh. Opposite tables
    /// list the same pairs: with 2 vertices per edge and 6 edges per vertex, there are a third as many vertices as
    /// edges.
    pub fn relative_size(&self, dim: Dim) -> f64 {
        let outwards = self.tables.iter().filter(|table| table.source == dim && table.target != dim);
        outwards.map(|table| table.width).min().map_or(1.0, workload::relative_size)
    }

    /// Whether dependent stages over the same columns may share a kernel. On a GPU that would leave too few threads.
    pub fn fuses_columns(&self) -> bool {
        self.machine.has_tile_cache() && self.options.fusion != Fusion::None
    }

    /// Returns the dimension among `dims` that vector lanes, a warp's threads and a temporary's memory should run
    /// along.
    pub fn contiguous_dim(&self, dims: &[Dim]) -> Option<Dim> {
        let rank = |&dim: &Dim| {
            let kind = self.kind(dim);
            (
                kind == self.contiguous,
                kind != DimKind::Local,
                self.contiguous_counts.get(&dim),
                kind == DimKind::Horizontal,
            )
        };
        // A tie goes to the first dimension in a horizontal-contiguous layout, and otherwise to the last.
        if self.contiguous == DimKind::Horizontal {
            dims.iter().copied().rev().max_by_key(rank)
        } else {
            dims.iter().copied().max_by_key(rank)
        }
    }

    /// Returns the dimension of the innermost loop of a stage that is not a scan. On a GPU each thread runs that loop.
    pub fn innermost_dim(&self, dims: &[Dim]) -> Option<Dim> {
        let contiguous = self.contiguous_dim(dims);
        if !self.machine.has_thread_blocks() {
            return contiguous;
        }
        dims.iter().copied().find(|&dim| self.kind(dim) == DimKind::Vertical && Some(dim) != contiguous)
    }

    /// Whether a scan along `along` runs on a CPU along the contiguous dimension, so that its operands need
    /// transposing.
    pub fn scans_along_contiguous(&self, dims: &[Dim], along: Dim) -> bool {
        self.machine.has_tile_cache() && self.contiguous_dim(dims) == Some(along) && !self.horizontal(dims).is_empty()
    }

    fn param(&self, memory: Value) -> Option<ParamFacts> {
        (memory.def().is_none() && memory.block() == self.program.body()).then(|| self.params[memory.number()])
    }

    /// Returns the dimension along which a field or table has stride 1, if there is one.
    pub fn unit_dim(&self, memory: Value) -> Option<Dim> {
        match memory.def().map(Op::view) {
            Some(View::Alloc(alloc)) => alloc.domain().last().map(|range| range.dim),
            // The other fields that ops define are the lists of plans, which have one dimension.
            Some(_) => memory.ty().dims().pop(),
            None => memory.ty().dims().get(self.param(memory)?.unit_axis?).copied(),
        }
    }

    /// Returns the number of the axis along which a field or table has stride 1.
    pub fn unit_axis(&self, memory: Value) -> Option<usize> {
        let unit = self.unit_dim(memory)?;
        memory.ty().dims().into_iter().position(|dim| dim == unit)
    }

    /// Returns the dimensions along which some argument may lie in blocks.
    pub fn blocked_dims(&self) -> Vec<Dim> {
        self.blocked_dims.clone()
    }

    /// Returns the dimension along which a field may lie in blocks. On a CPU, a large temporary whose rows run along
    /// such a dimension has blocks too, so that a kernel passes through it in the same order as through the arguments.
    pub fn blocked_dim(&self, memory: Value) -> Option<Dim> {
        if self.blocked_dims.is_empty() {
            return None;
        }
        let Some(source) = memory.def() else { return Some(memory.ty().dims()[self.param(memory)?.blocked_axis?]) };
        let is_whole = source.is(OpKind::Alloc) && ops::Kernel::around(source).is_none();
        (is_whole && self.machine.has_tile_cache() && memory.ty().dims().len() > 1).then_some(())?;
        self.unit_dim(memory).filter(|dim| self.blocked_dims.contains(dim))
    }

    /// Whether an element of a field or table may lie 2^31 elements or more from position zero.
    pub fn is_wide(&self, memory: Value) -> bool {
        self.param(memory).is_none_or(|facts| facts.is_wide)
    }

    /// Whether every row of a table holds its own index in `slot`.
    pub fn is_own_slot(&self, table: Value, slot: i64) -> bool {
        self.param(table).is_some_and(|facts| has_bit(facts.own_slots, slot))
    }

    /// Whether the table `back` leads from each neighbour in `table` back to the row that lists it. Slots that hold
    /// their own row's index are ignored in both tables.
    pub fn is_inverse(&self, table: Value, back: Value) -> bool {
        let mut tables = self.program.params().into_iter().filter(|param| param.ty().as_table().is_some());
        let ordinal = tables.position(|param| param == back);
        self.param(table).zip(ordinal).is_some_and(|(facts, ordinal)| has_bit(facts.inverses, ordinal as i64))
    }

    /// Whether an argument's elements are addressed with 32-bit offsets, which saves registers on a GPU.
    pub fn is_narrow(&self, memory: Value) -> bool {
        self.machine.prefers_narrow_offsets && !self.is_wide(memory)
    }

    pub fn may_share_memory(&self, a: Value, b: Value) -> bool {
        a == b || self.param(a).zip(self.param(b)).is_some_and(|(a, b)| a.storage == b.storage)
    }

    /// Whether each position addresses the same element of memory in both fields.
    pub fn is_same_view(&self, a: Value, b: Value) -> bool {
        a == b || (a.ty() == b.ty() && self.param(a).zip(self.param(b)).is_some_and(|(a, b)| a.view == b.view))
    }
}

fn has_bit(bits: u32, number: i64) -> bool {
    (0..32).contains(&number) && bits >> number & 1 != 0
}
