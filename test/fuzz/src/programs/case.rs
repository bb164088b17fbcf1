//! A test case: a generated program, and recipes from which its arguments are built.

use std::fmt;
use std::ops::Range;

use stencil_mlir::runtime::{Axis, Scalar};

use super::arithmetic::{Ty, dtype};
use super::blocks::Blocking;
use super::tables::TableRecipe;

pub type Dim = &'static str;

/// The size of a cache line, in bytes.
pub const CACHE_LINE: usize = 64;

const DIMS: [(&[Dim], &str); 4] = [
    (&["I", "J", "Cell", "Edge"], "horizontal"),
    (&["K", "Half"], "vertical"),
    (&["C2E", "E2C", "C2C"], "local"),
    (&["Tracer"], "data"),
];

#[derive(Clone, Default)]
pub struct Case {
    pub params: Vec<Param>,
    pub storages: Vec<Storage>,
    /// The program's body, indented by two spaces per level.
    pub lines: Vec<String>,
    /// The number of times that the program calls another with that body, or 0 if the body is its own.
    pub calls: usize,
}

#[derive(Clone)]
pub struct Param {
    pub name: String,
    pub ty: String,
    pub input: Input,
}

#[derive(Clone, Debug)]
pub enum Input {
    Scalar(Scalar),
    /// A view of a storage, whose positions are those of the storage plus `offsets`.
    Field {
        storage: usize,
        offsets: Vec<i64>,
    },
    Table(TableRecipe),
}

/// The memory of one or more fields.
#[derive(Clone, Debug)]
pub struct Storage {
    pub ty: Ty,
    pub ranges: Vec<Range<i64>>,
    /// The numbers of the axes, from the smallest stride to the largest.
    pub order: Vec<usize>,
    /// Each axis's stride as a multiple of its dense stride. A negative step reverses the axis, and zero broadcasts
    /// along it.
    pub steps: Vec<i64>,
    /// The number of unused elements between rows.
    pub padding: i64,
    /// Whether rows are padded to cache lines, and position zero lies at the start of one.
    pub is_aligned: bool,
    /// The percentage of elements that are edge cases, such as NaN or the largest integer.
    pub edge_case_percent: usize,
    pub seed: u64,
    pub blocking: Option<Blocking>,
}

impl Storage {
    /// Returns the axes that the storage has if it is not in blocks.
    pub fn axes(&self, offsets: &[i64]) -> Vec<Axis> {
        let moved = |(range, offset): (&Range<i64>, &i64)| Axis::new(range.start + offset..range.end + offset, 0);
        let mut axes: Vec<_> = self.ranges.iter().zip(offsets).map(moved).collect();
        let mut dense = 1;
        for &axis in self.order.iter().filter(|&&axis| self.steps[axis] != 0) {
            axes[axis].stride = dense * self.steps[axis];
            dense = axes[axis].stride.abs() * axes[axis].extent().max(1) as i64 + self.padding;
            if self.is_aligned {
                dense = (dense as usize).next_multiple_of(CACHE_LINE / dtype(self.ty).size()) as i64;
            }
        }
        axes
    }

    pub fn points(&self) -> Vec<Vec<i64>> {
        self.ranges.iter().fold(vec![Vec::new()], |points, range| {
            points.iter().flat_map(|point| range.clone().map(|at| [&point[..], &[at]].concat())).collect()
        })
    }

    /// Returns the number of elements from the lowest address to the highest, gaps included.
    pub fn span(&self) -> usize {
        if let Some((_, plain)) = self.with_block_axis() {
            return plain.span();
        }
        let axes = self.axes(&vec![0; self.ranges.len()]);
        let reach = |axis: &Axis| Some(axis.extent().checked_sub(1)? * axis.stride.unsigned_abs());
        axes.iter().map(reach).sum::<Option<u64>>().map_or(0, |reach| reach as usize + 1)
    }
}

/// Returns the SSA names in a line of MLIR.
pub fn names(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| !letter.is_alphanumeric() && !"%_".contains(letter)).filter(|word| word.starts_with('%'))
}

impl Case {
    pub fn drop_unused_params(&mut self) {
        self.params.retain(|param| self.lines.iter().any(|line| names(line).any(|name| name == param.name)));
    }

    pub fn source(&self) -> String {
        let params: Vec<_> = self.params.iter().map(|param| format!("\n    {}: {}", param.name, param.ty)).collect();
        let define = |name, body| format!("stencil.program @{name}({}) {{\n  {body}\n}}\n", params.join(","));
        let program = match self.calls {
            0 => define("p", self.lines.join("\n  ")),
            count => {
                let (names, types): (Vec<_>, Vec<_>) = self.params.iter().map(|one| (&*one.name, &*one.ty)).unzip();
                let call = format!("stencil.call @inner({}) : ({})", names.join(", "), types.join(", "));
                define("p", vec![call; count].join("\n  ")) + &define("inner", self.lines.join("\n  "))
            }
        };
        let dims = DIMS.iter().flat_map(|(dims, kind)| dims.iter().map(move |dim| (dim, kind)));
        let used = dims.filter(|(dim, _)| program.contains(&format!("@{dim}")));
        used.map(|(dim, kind)| format!("stencil.dim @{dim} {kind}\n")).collect::<String>() + &program
    }
}

/// Prints the program, after comments that describe its arguments.
impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for Param { name, input, .. } in &self.params {
            match input {
                Input::Scalar(scalar) => writeln!(formatter, "// {name} = {scalar}")?,
                Input::Table(table) => writeln!(formatter, "// {name}: {table:?}")?,
                Input::Field { storage, offsets } => {
                    let (blocked, own) = (self.storages[*storage].with_block_axis(), &self.storages[*storage]);
                    if let Some((blocking, _)) = &blocked {
                        writeln!(formatter, "// {name} covers {:?} in {blocking:?}", own.ranges)?;
                    }
                    let axes = blocked
                        .as_ref()
                        .map_or(own, |(_, plain)| plain)
                        .axes(&[offsets, &[0][..]].concat())
                        .into_iter();
                    let axes: Vec<_> = axes.map(|axis| format!("{:?} by {}", axis.range(), axis.stride)).collect();
                    writeln!(formatter, "// {name}: storage {storage}, [{}]", axes.join(", "))?;
                }
            }
        }
        formatter.write_str(&self.source())
    }
}
