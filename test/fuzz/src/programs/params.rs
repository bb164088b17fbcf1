//! Generates the parameters of a program, their arguments, and uniform values, which are the same at every point.

use std::ops::Range;

use stencil_mlir::runtime::Scalar;

use super::arithmetic::{self, Ty, dtype};
use super::case::{Dim, Input, Param, Storage};
use super::generate::{Generator, Shape, Shaped};
use super::tables::TableRecipe;
use crate::random::RngExt;

impl Generator {
    /// Adds an op to the program's top level, and returns the name of its result.
    pub fn top(&mut self, op: String) -> String {
        let name = self.name();
        self.case.lines.push(format!("{name} = {op}"));
        name
    }

    fn param(&mut self, prefix: &str, ty: String, input: Input) -> String {
        let name = format!("%{prefix}{}", self.case.params.len());
        self.case.params.push(Param { name: name.clone(), ty, input });
        name
    }

    fn scalar(&mut self, ty: Ty, word: u64) -> String {
        if self.random.percent(40) {
            return self.top(arithmetic::constant(ty, word));
        }
        self.param("s", ty.to_owned(), Input::Scalar(Scalar::from_bits(dtype(ty), word)))
    }

    /// Generates a top-level scalar with an arbitrary value.
    pub fn uniform(&mut self, ty: Ty) -> String {
        if let Some(scalar) = self.solver_scalar(ty) {
            return scalar;
        }
        if self.random.percent(25) {
            let operation = self.operation(ty);
            if !operation.exposes_nan() {
                let operands: Vec<_> = operation.operands.iter().map(|ty| self.uniform(ty)).collect();
                return self.top(operation.on(&operands));
            }
        }
        let word = arithmetic::number(&mut self.random, ty, self.edge_case_percent);
        self.scalar(ty, word)
    }

    /// Generates a top-level index with the given value. Equal indices often share a name, as the bounds of real
    /// programs do.
    pub fn index(&mut self, value: i64) -> String {
        let has_value =
            |param: &&Param| param.ty == "index" && matches!(param.input, Input::Scalar(x) if x == value.into());
        match (self.random.usize(..10), self.case.params.iter().find(has_value)) {
            (0..6, Some(param)) => param.name.clone(),
            (8.., _) => {
                let addend = self.random.i64(-2..3);
                let (base, addend) =
                    (self.index(value - addend), self.top(arithmetic::constant("index", addend as u64)));
                self.top(format!("arith.addi {base}, {addend} : index"))
            }
            _ => self.scalar("index", value as u64),
        }
    }

    /// Generates a huge index, such as programs use to mean that there is no bound.
    pub fn far_index(&mut self) -> String {
        let far = self.random.pick(&[i64::MIN, i64::MAX, i64::MAX - 2, 1 << 33, -1 << 33]);
        self.param("s", "index".to_owned(), Input::Scalar(far.into()))
    }

    /// Generates an index in or near the main domain along `dim`, often next to one of its ends.
    pub fn cut(&mut self, dim: Dim) -> String {
        let Range { start, end } = self.main_domain[dim];
        let anywhere = self.random.i64(start - 1..end + 2);
        let value = self.random.pick(&[start + 1, end - 1, anywhere, anywhere]);
        self.index(value)
    }

    /// Generates the start and stop of a range along `dim`. Each is the main domain's with a probability of
    /// `whole_percent` percent, and otherwise lies inside that domain, so the range may be empty.
    pub fn range(&mut self, dim: Dim, whole_percent: usize) -> [String; 2] {
        let main_domain = self.main_domain[dim].clone();
        [main_domain.start, main_domain.end].map(|end| {
            let inner = self.random.i64(main_domain.start..main_domain.end + 1);
            let value = if self.random.percent(whole_percent) { end } else { inner };
            self.index(value)
        })
    }

    pub fn bounds(&mut self, field: &Shaped, dim: Dim) -> [String; 2] {
        let [start, stop] = [self.name(), self.name()];
        let op = format!("stencil.bounds {}[@{dim}] : !stencil.field{}", field.name, field.spelling());
        self.case.lines.push(format!("{start}, {stop} = {op}"));
        [start, stop]
    }

    /// Returns the name and type of the table with these dimensions, and adds it as a parameter on first use.
    pub fn table(&mut self, [source, local, target]: [Dim; 3]) -> (String, String) {
        let name = format!("%{local}");
        if self.case.params.iter().all(|param| param.name != name) {
            let (rows, width) = (self.main_domain[source].end as usize, self.main_domain[local].end as usize);
            let skip_percent = self.random.pick(&[0, 0, 3, 30]);
            let skip = if self.random.percent(if skip_percent > 0 { 90 } else { 30 }) { ", skip" } else { "" };
            let (targets, seed) = (self.main_domain[target].end, self.random.u64(..));
            let recipe = TableRecipe { local, rows, width, targets, skip_percent, seed, mesh: self.mesh };
            let ty = format!("!neighbor.table<@{source} x @{local} -> @{target}, {width}{skip}>");
            self.case.params.push(Param { name: name.clone(), ty, input: Input::Table(recipe) });
        }
        let param = self.case.params.iter().find(|param| param.name == name).unwrap();
        (name, param.ty["!neighbor.table".len()..].to_owned())
    }

    pub fn new_field(&mut self, shape: Shape, ty: Ty, is_written: bool) -> Shaped {
        let is_odd = self.random.percent(self.odd_layouts);
        let mut order = self.random.shuffled((0..shape.len()).collect());
        if !is_odd || self.random.percent(50) {
            order.sort_by_key(|&axis| self.layout.iter().position(|&dim| dim == shape[axis]));
        }
        let steps: &[i64] =
            if is_odd { &[1, 1, -1, 2, -3, i64::from(is_written || self.is_distributed)] } else { &[1] };
        let steps = shape.iter().map(|_| self.random.pick(steps)).collect();
        // Fields grow to what a call asks for, so one that starts small ends up with no spare elements.
        let is_small = self.random.percent(30);
        let range = |dim: &Dim| {
            let Range { start, end } = self.main_domain[dim];
            if self.is_distributed {
                let margin = if ["I", "J", "K", "Half"].contains(dim) { 9 } else { 0 };
                return start - margin..end + margin;
            }
            if is_small && end - start > 3 { (start + end) / 2 - 1..(start + end) / 2 + 1 } else { start..end }
        };
        let (ranges, padding) = (shape.iter().map(range).collect(), self.random.pick(&[0, 0, 1, 5]));
        let (is_aligned, edge_case_percent, seed) =
            (self.random.percent(30), self.edge_case_percent, self.random.u64(..));
        self.case.storages.push(Storage {
            ty,
            ranges,
            order,
            steps,
            padding,
            is_aligned,
            edge_case_percent,
            seed,
            blocking: None,
        });
        self.view(shape, ty, self.case.storages.len() - 1, vec![0; shape.len()])
    }

    fn view(&mut self, shape: Shape, ty: Ty, storage: usize, offsets: Vec<i64>) -> Shaped {
        let mut field = Shaped { name: String::new(), shape, ty };
        field.name = self.param("f", format!("!stencil.field{}", field.spelling()), Input::Field { storage, offsets });
        self.fields.push(field.clone());
        field
    }

    /// Returns a new field, an existing one, or a new view of an existing field's memory.
    pub fn field(&mut self, shape: Shape, ty: Ty, is_written: bool) -> Shaped {
        let known = self.random.pick_from(self.fields.iter().filter(|field| (field.shape, field.ty) == (shape, ty)));
        let Some(known) = known.filter(|_| self.random.percent(if self.reuses_fields { 85 } else { 45 })).cloned()
        else {
            return self.new_field(shape, ty, is_written);
        };
        let param = self.case.params.iter().find(|param| param.name == known.name).unwrap();
        let Input::Field { storage, .. } = param.input else { unreachable!() };
        if is_written {
            self.case.storages[storage].steps.iter_mut().filter(|step| **step == 0).for_each(|step| *step = 1);
        }
        if self.random.percent(70) || self.is_distributed {
            return known;
        }
        let offsets = shape.iter().map(|_| self.random.pick(&[0, 0, 0, 0, 1, -2])).collect();
        self.view(shape, ty, storage, offsets)
    }
}
