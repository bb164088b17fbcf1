//! The top level of a random program. Everything is made on demand, from the stores backwards, so little is dead.

use std::collections::BTreeMap;
use std::ops::Range;

use stencil_mlir::runtime::Scalar;

use super::arithmetic::{self, ELEMENTS, Functions, Ty, dtype};
use super::body::Scope;
use super::case::{Case, Dim, Input, Param, Storage, TableRecipe};
use crate::support::Random;

pub type Shape = &'static [Dim];

/// The first shape of each list is the most common.
const STRUCTURED: &[Shape] = &[
    &["I", "J", "K"],
    &["I", "K"],
    &["I", "J"],
    &["K"],
    &["J"],
    &[],
    &["K", "I"],
    &["I", "Half"],
    &["I", "K", "Tracer"],
];
const COLUMNS: &[Shape] = &[&["I", "K"], &["K"], &["I"], &["I", "Half"]];
const MESH: &[Shape] = &[
    &["Cell", "K"],
    &["Edge", "K"],
    &["Edge", "K"],
    &["Cell"],
    &["Edge"],
    &["K"],
    &["Cell", "C2C"],
    &["Edge", "E2C"],
    &["Cell", "C2E", "K"],
    &["Cell", "Half"],
];
/// The source, slots and target of each table.
pub const TABLES: [[Dim; 3]; 3] = [["Cell", "C2E", "Edge"], ["Edge", "E2C", "Cell"], ["Cell", "C2C", "Cell"]];

/// A field or a temp.
#[derive(Clone)]
pub struct Shaped {
    pub name: String,
    pub shape: Shape,
    pub ty: Ty,
}

impl Shaped {
    pub fn spelling(&self) -> String {
        let dims: Vec<_> = self.shape.iter().map(|dim| format!("@{dim}")).collect();
        format!("<{}{}{}>", dims.join(" x "), if dims.is_empty() { "" } else { ", " }, self.ty)
    }
}

pub struct Generator {
    pub random: Random,
    pub functions: Functions,
    pub shapes: &'static [Shape],
    pub temps: Vec<Shaped>,
    /// Where each dimension's work lies.
    pub core: BTreeMap<Dim, Range<i64>>,
    /// How many more applies and scans to make.
    pub producers_left: usize,
    /// In percent: how often an op, a type, a number or a layout is an unusual one.
    pub odd_ops: usize,
    pub edginess: usize,
    odd_types: usize,
    odd_layouts: usize,
    usual_type: Ty,
    /// Many small statements read and overwrite the same few fields.
    pub is_tangled: bool,
    /// The dimensions, from the contiguous one on.
    layout: Vec<Dim>,
    fields: Vec<Shaped>,
    name_count: usize,
    /// Past this many values, whatever is open is finished in the simplest way.
    name_limit: usize,
    case: Case,
}

pub fn program(seed: u64, functions: Functions) -> Case {
    let mut generator = Generator::new(seed, functions);
    let stores = generator.random.pick(if generator.is_tangled { &[2, 3, 4, 5, 7] } else { &[1, 1, 2, 2, 3] });
    let size = generator.random.pick(&[40, 60, 90, 200]);
    for _ in 0..stores {
        generator.producers_left += generator.random.pick(&[1, 1, 2, 3, 5]);
        generator.name_limit = generator.name_count + size / stores;
        generator.store();
    }
    generator.case.drop_unused_params();
    generator.case
}

/// A program that stores every op that gives `ty`, on edge cases.
pub fn every_op(ty: Ty, functions: Functions) -> Case {
    let mut generator = Generator::new(0, functions);
    (generator.edginess, generator.odd_layouts) = (80, 0);
    generator.core.insert("K", 0..3001);
    let (start, stop) = (generator.index(0), generator.index(3001));
    let index_ops = if ty == "i64" { arithmetic::operations("index", functions) } else { Vec::new() };
    let all = arithmetic::operations(ty, functions).into_iter().map(|operation| (operation, ty));
    for (operation, result) in all.chain(index_ops.into_iter().map(|operation| (operation, "index"))) {
        let mut scope = Scope::default();
        let k = generator.name();
        let mut operands = Vec::new();
        for (place, &wanted) in operation.operands.iter().enumerate() {
            let element = if wanted == "index" { "i64" } else { wanted };
            while generator.temps.iter().filter(|temp| temp.ty == element).count() <= place {
                let field = generator.new_field(&["K"], element, false);
                generator.load(&field);
            }
            let temp = generator.temps.iter().filter(|temp| temp.ty == element).nth(place).unwrap().clone();
            let value = generator.emit(&mut scope, format!("stencil.access {}[{k}] : {}", temp.name, temp.spelling()));
            operands.push(generator.convert(&mut scope, value, element, wanted));
        }
        let value = generator.operate(&mut scope, &operation, operands);
        let value = generator.convert(&mut scope, value, result, ty);
        let (temp, field) = (generator.name(), generator.new_field(&["K"], ty, true));
        let header = format!("{temp} = stencil.apply ({k}: @K) -> {ty}");
        generator.case.lines.extend(scope.close(&header, &format!("stencil.yield {value} : {ty}")));
        let domain = format!("[@K = {start} to {stop}]");
        generator.case.lines.push(format!("stencil.store {temp} into {} {domain} : {}", field.name, field.spelling()));
    }
    generator.case.storages.iter_mut().for_each(|storage| storage.ranges[0] = 0..3001);
    generator.case
}

impl Generator {
    fn new(seed: u64, functions: Functions) -> Self {
        let mut random = Random(seed);
        let shapes = random.pick(&[STRUCTURED, STRUCTURED, COLUMNS, MESH, MESH, MESH]);
        let mut core = BTreeMap::from([("C2E", 0..3), ("E2C", 0..2), ("C2C", 0..4), ("Tracer", 0..2)]);
        // One dimension is long enough for several vectors, or for several tiles.
        let (long, length) = (random.pick(shapes[0]), random.pick(&[20, 20, 40, 40, 80, 700]));
        let width = if length > 100 || shapes[0].len() > 2 { 5 } else { random.pick(&[5, 12, 20]) };
        for dim in ["I", "J", "K", "Cell", "Edge"] {
            let longest = if dim == long || dim.len() > 1 && long.len() > 1 { length } else { width };
            let start = if dim.len() == 1 && random.percent(50) { random.int(-20..20) } else { 0 };
            core.insert(dim, start..start + random.int(1..longest));
        }
        core.insert("Half", core["K"].start..core["K"].end + 1);
        let is_tangled = random.percent(40);
        Self {
            is_tangled,
            functions,
            shapes,
            odd_ops: random.pick(&[0, 5, 15, 50]),
            odd_types: if is_tangled { 0 } else { random.pick(&[0, 15, 60]) },
            odd_layouts: random.pick(&[0, 0, 10, 50]),
            edginess: random.pick(&[0, 0, 2, 20]),
            usual_type: random.pick(&["f64", "f64", "f64", "f32", "i32", "i64"]),
            layout: random.shuffled(core.keys().copied().collect()),
            core,
            random,
            temps: Vec::new(),
            fields: Vec::new(),
            producers_left: 0,
            name_count: 0,
            name_limit: 0,
            case: Case::default(),
        }
    }

    pub fn name(&mut self) -> String {
        self.name_count += 1;
        format!("%v{}", self.name_count)
    }

    pub fn is_full(&self) -> bool {
        self.name_count > self.name_limit
    }

    pub fn element_type(&mut self) -> Ty {
        if self.random.percent(self.odd_types) { self.random.pick(&ELEMENTS) } else { self.usual_type }
    }

    pub fn shape(&mut self) -> Shape {
        if self.random.percent(if self.is_tangled { 75 } else { 50 }) {
            self.shapes[0]
        } else {
            self.random.pick(self.shapes)
        }
    }

    fn top(&mut self, op: String) -> String {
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

    /// A top-level value of any size.
    pub fn uniform(&mut self, ty: Ty) -> String {
        if self.random.percent(25) {
            let operation = self.operation(ty);
            if !operation.exposes_nan() {
                let operands: Vec<_> = operation.operands.iter().map(|ty| self.uniform(ty)).collect();
                return self.top(operation.on(&operands));
            }
        }
        let word = arithmetic::number(&mut self.random, ty, self.edginess);
        self.scalar(ty, word)
    }

    /// A top-level index with a known value. Equal ones often share a name, as the bounds of real programs do.
    pub fn index(&mut self, value: i64) -> String {
        let is_it =
            |param: &&Param| param.ty == "index" && matches!(param.input, Input::Scalar(x) if x == value.into());
        match (self.random.below(10), self.case.params.iter().find(is_it)) {
            (0..6, Some(param)) => param.name.clone(),
            (8.., _) => {
                let addend = self.random.int(-2..3);
                let (base, addend) =
                    (self.index(value - addend), self.top(arithmetic::constant("index", addend as u64)));
                self.top(format!("arith.addi {base}, {addend} : index"))
            }
            _ => self.scalar("index", value as u64),
        }
    }

    /// A huge index, such as stands for no bound at all.
    pub fn far_index(&mut self) -> String {
        let far = self.random.pick(&[i64::MIN, i64::MAX, i64::MAX - 2, 1 << 33, -1 << 33]);
        self.param("s", "index".to_owned(), Input::Scalar(far.into()))
    }

    /// An index in or near the core, most often at an end.
    pub fn cut(&mut self, dim: Dim) -> String {
        let Range { start, end } = self.core[dim];
        let anywhere = self.random.int(start - 1..end + 2);
        let value = self.random.pick(&[start + 1, end - 1, anywhere, anywhere]);
        self.index(value)
    }

    /// The start and stop of the core, or of a part of it that may be empty.
    pub fn range(&mut self, dim: Dim, whole_percent: usize) -> [String; 2] {
        let core = self.core[dim].clone();
        [core.start, core.end].map(|end| {
            let inner = self.random.int(core.start..core.end + 1);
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

    /// The name and type of the table with these slots.
    pub fn table(&mut self, [source, local, target]: [Dim; 3]) -> (String, String) {
        let name = format!("%{local}");
        if self.case.params.iter().all(|param| param.name != name) {
            let (rows, width) = (self.core[source].end as usize, self.core[local].end as usize);
            let skip_percent = self.random.pick(&[0, 0, 3, 30]);
            let skip = if self.random.percent(if skip_percent > 0 { 90 } else { 30 }) { ", skip" } else { "" };
            let recipe =
                TableRecipe { rows, width, targets: self.core[target].end, skip_percent, seed: self.random.bits() };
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
        let steps: &[i64] = if is_odd { &[1, 1, -1, 2, -3, i64::from(is_written)] } else { &[1] };
        let steps = shape.iter().map(|_| self.random.pick(steps)).collect();
        // Fields grow when a call asks for more; a small one ends up with no slack.
        let is_small = self.random.percent(30);
        let range = |dim| {
            let Range { start, end } = self.core[dim];
            if is_small && end - start > 3 { (start + end) / 2 - 1..(start + end) / 2 + 1 } else { start..end }
        };
        let (ranges, padding) = (shape.iter().map(range).collect(), self.random.pick(&[0, 0, 1, 5]));
        let (is_aligned, edginess, seed) = (self.random.percent(30), self.edginess, self.random.bits());
        self.case.storages.push(Storage { ty, ranges, order, steps, padding, is_aligned, edginess, seed });
        self.view(shape, ty, self.case.storages.len() - 1, vec![0; shape.len()])
    }

    fn view(&mut self, shape: Shape, ty: Ty, storage: usize, offsets: Vec<i64>) -> Shaped {
        let mut field = Shaped { name: String::new(), shape, ty };
        field.name = self.param("f", format!("!stencil.field{}", field.spelling()), Input::Field { storage, offsets });
        self.fields.push(field.clone());
        field
    }

    /// A new field, a known one, or another view of a known one's memory.
    fn field(&mut self, shape: Shape, ty: Ty, is_written: bool) -> Shaped {
        let known = self.random.pick_from(self.fields.iter().filter(|field| (field.shape, field.ty) == (shape, ty)));
        let Some(known) = known.filter(|_| self.random.percent(if self.is_tangled { 85 } else { 45 })).cloned() else {
            return self.new_field(shape, ty, is_written);
        };
        let param = self.case.params.iter().find(|param| param.name == known.name).unwrap();
        let Input::Field { storage, .. } = param.input else { unreachable!() };
        if is_written {
            self.case.storages[storage].steps.iter_mut().filter(|step| **step == 0).for_each(|step| *step = 1);
        }
        if self.random.percent(70) {
            return known;
        }
        let offsets = shape.iter().map(|_| self.random.pick(&[0, 0, 0, 0, 1, -2])).collect();
        self.view(shape, ty, storage, offsets)
    }

    fn define(&mut self, shape: Shape, ty: Ty, op: impl FnOnce(&str) -> String) -> Shaped {
        let mut temp = Shaped { name: String::new(), shape, ty };
        temp.name = self.top(op(&temp.spelling()));
        self.temps.push(temp.clone());
        temp
    }

    pub fn load(&mut self, field: &Shaped) -> Shaped {
        self.define(field.shape, field.ty, |ty| format!("stencil.load {} : {ty}", field.name))
    }

    pub fn temp(&mut self, shape: Shape, ty: Ty) -> Shaped {
        let known = self.random.pick_from(self.temps.iter().filter(|temp| (temp.shape, temp.ty) == (shape, ty)));
        if let Some(known) = known.filter(|_| self.random.percent(40)) {
            known.clone()
        } else if self.producers_left > 0 && !self.is_full() && self.random.percent(70) {
            self.computed(shape, ty)
        } else {
            let field = self.field(shape, ty, false);
            self.load(&field)
        }
    }

    fn computed(&mut self, shape: Shape, ty: Ty) -> Shaped {
        let axis = self.random.pick_from(shape.iter().copied());
        match (self.random.below(20), axis) {
            (0..4, Some(dim)) => {
                let pieces =
                    (0..self.random.pick(&[1, 1, 2, 3])).map(|_| (self.temp(shape, ty), self.cut(dim))).collect();
                let otherwise = self.temp(shape, ty);
                self.piecewise(dim, pieces, otherwise)
            }
            (4, _) => {
                let (condition, [a, b]) = (self.uniform("i1"), [(); 2].map(|()| self.temp(shape, ty).name));
                self.define(shape, ty, |ty| format!("arith.select {condition}, {a}, {b} : !stencil.temp{ty}"))
            }
            (5..9, Some(any)) => {
                let vertical = shape.iter().copied().find(|dim| ["K", "Half"].contains(dim));
                let dim = vertical.filter(|_| self.random.percent(85));
                match dim.or(Some(any).filter(|dim| dim.len() == 1)) {
                    Some(dim) => self.scan(shape, ty, dim),
                    None => self.producer(shape, ty, None).swap_remove(0),
                }
            }
            _ => {
                let temps = self.producer(shape, ty, None);
                self.temps.extend_from_slice(&temps);
                temps[0].clone()
            }
        }
    }

    fn piecewise(&mut self, dim: Dim, pieces: Vec<(Shaped, String)>, otherwise: Shaped) -> Shaped {
        let pieces: Vec<_> = pieces.iter().map(|(temp, cut)| format!("{} until {cut}", temp.name)).collect();
        let op = |ty: &str| format!("stencil.piecewise @{dim} {} else {} : {ty}", pieces.join(", "), otherwise.name);
        self.define(otherwise.shape, otherwise.ty, op)
    }

    /// A scan that runs far beyond the core, or one that is replaced by another temp outside its range.
    fn scan(&mut self, shape: Shape, ty: Ty, dim: Dim) -> Shaped {
        let Range { start, end } = self.core[dim];
        if self.random.percent(50) {
            let [start, stop] = [self.index(start - 9), self.index(end + 9)];
            let temps = self.producer(shape, ty, Some((dim, [start, stop])));
            self.temps.extend_from_slice(&temps);
            return temps[0].clone();
        }
        let [start, stop] = self.range(dim, 70);
        let mut temps = self.producer(shape, ty, Some((dim, [start.clone(), stop.clone()])));
        temps.retain(|temp| temp.ty == ty);
        let outside = self.temp(shape, ty);
        let mut guard =
            |temp| self.piecewise(dim, vec![(outside.clone(), start.clone()), (temp, stop.clone())], outside.clone());
        temps.into_iter().map(&mut guard).collect::<Vec<_>>().swap_remove(0)
    }

    /// An apply, or with a range a scan. Its first result has type `ty`.
    fn producer(&mut self, shape: Shape, ty: Ty, range: Option<(Dim, [String; 2])>) -> Vec<Shaped> {
        self.producers_left = self.producers_left.saturating_sub(1);
        let mut scope = Scope::default();
        let point: Vec<_> =
            shape.iter().map(|&dim| format!("{}: @{dim}", self.bind_position(&mut scope, dim))).collect();
        let types = self.result_types(ty);
        let (header, values) = match range {
            None => {
                let values: Vec<_> = types.iter().map(|ty| self.statement(&mut scope, ty)).collect();
                (format!("stencil.apply ({})", point.join(", ")), values)
            }
            Some((dim, [start, stop])) => {
                let inits: Vec<_> = types.iter().map(|ty| self.uniform(ty)).collect();
                let (carried, values) = self.carry(&mut scope, &types, &inits);
                let direction = self.random.pick(&["forward", "backward"]);
                let range = format!("{direction} @{dim} = {start} to {stop}");
                (format!("stencil.scan ({}) {range} init({carried})", point.join(", ")), values)
            }
        };
        let temps: Vec<_> = types.iter().map(|&ty| Shaped { name: self.name(), shape, ty }).collect();
        let names: Vec<_> = temps.iter().map(|temp| temp.name.as_str()).collect();
        let header = format!("{} = {header} -> ({})", names.join(", "), types.join(", "));
        self.case
            .lines
            .extend(scope.close(&header, &format!("stencil.yield {} : {}", values.join(", "), types.join(", "))));
        temps
    }

    /// `first`, and now and then more.
    pub fn result_types(&mut self, first: Ty) -> Vec<Ty> {
        std::iter::once(first)
            .chain((0..self.random.pick(&[0, 0, 0, 0, 1, 1, 2])).map(|_| self.element_type()))
            .collect()
    }

    fn store(&mut self) {
        let (shape, ty) = (self.shape(), self.element_type());
        let temp = if self.random.percent(75) { self.computed(shape, ty) } else { self.temp(shape, ty) };
        let field = self.field(shape, ty, true);
        let mut ranges = Vec::new();
        for dim in self.random.shuffled(shape.to_vec()) {
            let [start, stop] = self.range(dim, 85);
            ranges.push(format!("@{dim} = {start} to {stop}"));
        }
        let store = format!("stencil.store {} into {} [{}]", temp.name, field.name, ranges.join(", "));
        self.case.lines.push(format!("{store} : {}", field.spelling()));
    }
}
