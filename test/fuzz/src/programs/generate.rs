//! Generates the top level of a random program. Every value is made on demand, from the stores backwards, so little
//! code is dead.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;

use super::arithmetic::{self, ELEMENTS, Ty};
use super::body::Scope;
use super::case::{Case, Dim};
use super::tables::MeshRecipe;
use crate::random::RngExt;

pub type Shape = &'static [Dim];

/// The shapes of fields on a structured grid. The first is picked most often.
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
/// The shapes of fields on independent columns. The first is picked most often.
const COLUMNS: &[Shape] = &[&["I", "K"], &["K"], &["I"], &["I", "Half"]];
/// The shapes of fields on an unstructured mesh. The first is picked most often.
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
/// The source, local and target dimension of each neighbour table.
pub const TABLES: [[Dim; 3]; 3] = [["Cell", "C2E", "Edge"], ["Edge", "E2C", "Cell"], ["Cell", "C2C", "Cell"]];

pub const HORIZONTAL: [Dim; 4] = ["I", "J", "Cell", "Edge"];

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
    pub random: Rng,
    pub shapes: &'static [Shape],
    pub temps: Vec<Shaped>,
    /// The main domain: for each dimension, the range that most stores cover and near which most reads lie.
    pub main_domain: BTreeMap<Dim, Range<i64>>,
    pub mesh: Option<MeshRecipe>,
    /// The number of applies and scans that may still be generated.
    pub producers_left: usize,
    /// The percentage of ops that are drawn from all ops, rather than from plain arithmetic.
    pub odd_ops: usize,
    /// The percentage of numbers that are edge cases, such as NaN or the largest integer.
    pub edge_case_percent: usize,
    /// The percentage of values whose type is random, rather than `usual_type`.
    odd_types: usize,
    /// The percentage of fields that may have unusual strides or their own order of axes.
    pub odd_layouts: usize,
    usual_type: Ty,
    /// Whether many small statements read and overwrite the same few fields.
    pub reuses_fields: bool,
    /// Whether there are columns, and loops that end on a condition.
    pub has_columns: bool,
    /// The usual order of dimensions in memory, starting with the contiguous one.
    pub layout: Vec<Dim>,
    pub fields: Vec<Shaped>,
    /// Whether the program has reductions over domains, and loops around stencils.
    pub has_solvers: bool,
    /// The scalars in scope that come from reductions or loops, and so are known only once kernels have run.
    pub solver_scalars: Vec<(String, Ty)>,
    /// The number of `stencil.loop` ops around the code that is being generated.
    pub loop_depth: usize,
    /// Whether the program keeps to what several ranks can run.
    pub is_distributed: bool,
    name_count: usize,
    /// The number of values after which every unfinished expression is completed in the simplest way.
    name_limit: usize,
    pub case: Case,
}

/// Generates a random program. Most are small: they compile many times as fast, and few faults need more than two or
/// three stencils.
pub fn program(seed: u64) -> Case {
    let mut generator = Generator::new(seed);
    (generator.has_columns, generator.has_solvers) = (generator.random.percent(15), generator.random.percent(8));
    let is_large = generator.random.percent(12);
    let stores = generator.random.pick(match (is_large, generator.reuses_fields) {
        (true, true) => &[2, 3, 4, 5, 7],
        (true, false) | (false, true) => &[1, 1, 2, 2, 3],
        (false, false) => &[1],
    });
    let size = generator.random.pick(if is_large { &[40, 60, 90, 200] } else { &[8, 12, 16, 24] });
    for _ in 0..stores {
        generator.producers_left += generator.random.pick(&[1, 1, 2, 3, 5]);
        generator.name_limit = generator.name_count + size / stores * if generator.has_columns { 3 } else { 1 };
        generator.store();
    }
    if generator.random.percent(8) {
        generator.store_chain();
    }
    generator.case.calls = if generator.random.percent(4) { 2 } else { 0 };
    generator.case.drop_unused_params();
    generator.case
}

/// Generates a program that several ranks can run, with many reads of neighbours. Also returns each dimension's range
/// in the main domain, which most stores cover.
pub fn distributed(seed: u64) -> (Case, BTreeMap<Dim, Range<i64>>) {
    let mut generator = Generator { is_distributed: true, odd_ops: 0, ..Generator::new(seed) };
    generator.has_solvers = generator.random.percent(40);
    for dim in ["I", "J", "K"] {
        let main_domain = generator.main_domain.get_mut(dim).unwrap();
        main_domain.end =
            main_domain.end.clamp(main_domain.start + if dim == "K" { 1 } else { 4 }, main_domain.start + 24);
    }
    generator.main_domain.insert("Half", generator.main_domain["K"].start..generator.main_domain["K"].end + 1);
    for _ in 0..generator.random.pick(&[1, 1, 2, 3]) {
        generator.producers_left += generator.random.pick(&[1, 2, 3]);
        generator.name_limit = generator.name_count + generator.random.pick(&[12, 24, 40]);
        generator.store();
    }
    generator.case.calls = usize::from(generator.random.percent(10));
    generator.case.drop_unused_params();
    (generator.case, generator.main_domain)
}

/// Generates a program with one store, of one or two stencils or of a short chain.
pub fn tiny(seed: u64) -> Case {
    let mut generator = Generator { reuses_fields: true, ..Generator::new(seed) };
    (generator.producers_left, generator.name_limit) = (2, generator.random.pick(&[2, 4, 6]));
    if generator.random.percent(20) {
        generator.store_chain()
    } else {
        generator.store()
    }
    generator.case.drop_unused_params();
    generator.case
}

/// Generates a program that applies every op with a result of type `ty` to edge cases, and stores each result.
pub fn every_op(ty: Ty) -> Case {
    let mut generator = Generator::new(0);
    (generator.edge_case_percent, generator.odd_layouts) = (80, 0);
    generator.main_domain.insert("K", 0..3001);
    let (start, stop) = (generator.index(0), generator.index(3001));
    let index_ops = if ty == "i64" { arithmetic::operations("index") } else { Vec::new() };
    let all = arithmetic::operations(ty).into_iter().map(|operation| (operation, ty));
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
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let shapes = random.pick(&[STRUCTURED, STRUCTURED, COLUMNS, MESH, MESH, MESH]);
        let mut main_domain = BTreeMap::from([("C2E", 0..3), ("E2C", 0..2), ("C2C", 0..4), ("Tracer", 0..2)]);
        // One dimension is long enough for several vectors, or for several tiles.
        let (long, length) = (random.pick(shapes[0]), random.pick(&[20, 20, 40, 40, 80, 700]));
        let width = if length > 100 || shapes[0].len() > 2 { 5 } else { random.pick(&[5, 12, 20]) };
        for dim in ["I", "J", "K", "Cell", "Edge"] {
            let longest = if dim == long || dim.len() > 1 && long.len() > 1 { length } else { width };
            let start = if dim.len() == 1 && random.percent(50) { random.i64(-20..20) } else { 0 };
            main_domain.insert(dim, start..start + random.i64(1..longest));
        }
        main_domain.insert("Half", main_domain["K"].start..main_domain["K"].end + 1);
        let mesh = random.percent(50).then(|| {
            let cells = (main_domain["Cell"].end as usize).next_multiple_of(2);
            main_domain.extend([("Cell", 0..cells as i64), ("Edge", 0..3 * cells as i64 / 2)]);
            let (reach, open_percent) = (random.pick(&[6, 20, 3 * cells]), random.pick(&[0, 0, 5, 30]));
            MeshRecipe { cells, reach, open_percent, seed: random.u64(..) }
        });
        let reuses_fields = random.percent(40);
        Self {
            mesh,
            reuses_fields,
            has_columns: false,
            shapes,
            odd_ops: random.pick(&[0, 5, 15, 50]),
            odd_types: if reuses_fields { 0 } else { random.pick(&[0, 15, 60]) },
            odd_layouts: random.pick(&[0, 0, 10, 50]),
            edge_case_percent: random.pick(&[0, 0, 2, 20]),
            usual_type: random.pick(&["f64", "f64", "f64", "f32", "i32", "i64"]),
            layout: random.shuffled(main_domain.keys().copied().collect()),
            main_domain,
            random,
            temps: Vec::new(),
            fields: Vec::new(),
            producers_left: 0,
            has_solvers: false,
            solver_scalars: Vec::new(),
            loop_depth: 0,
            is_distributed: false,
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
        if self.random.percent(if self.reuses_fields { 75 } else { 50 }) {
            self.shapes[0]
        } else {
            self.random.pick(self.shapes)
        }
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

    pub fn computed(&mut self, shape: Shape, ty: Ty) -> Shaped {
        if let Some(temp) = self.solved(shape, ty) {
            return temp;
        }
        if self.has_columns && self.random.percent(40) {
            return self.column(shape, ty);
        }
        let axis = self.random.pick_from(shape.iter().copied());
        match (self.random.usize(..20), axis) {
            (15.., Some(dim @ ("I" | "J"))) if self.is_distributed => self.periodic(shape, ty, dim),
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
            (9, _) if ty.starts_with('f') && !self.is_full() => self.masked(shape, ty),
            (5..9, Some(any)) => {
                let vertical = shape.iter().copied().find(|dim| ["K", "Half"].contains(dim));
                let dim = vertical.filter(|_| self.random.percent(85));
                match dim.or(Some(any).filter(|dim| dim.len() == 1 && !self.is_distributed)) {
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

    pub fn piecewise(&mut self, dim: Dim, pieces: Vec<(Shaped, String)>, otherwise: Shaped) -> Shaped {
        let pieces: Vec<_> = pieces.iter().map(|(temp, cut)| format!("{} until {cut}", temp.name)).collect();
        let op = |ty: &str| format!("stencil.piecewise @{dim} {} else {} : {ty}", pieces.join(", "), otherwise.name);
        self.define(otherwise.shape, otherwise.ty, op)
    }

    fn periodic(&mut self, shape: Shape, ty: Ty, dim: Dim) -> Shaped {
        let (temp, Range { start, end }) = (self.temp(shape, ty), self.main_domain[dim].clone());
        let [before, after] = [end - start, start - end].map(|offset| {
            let offset = self.top(arithmetic::constant("index", offset as u64));
            self.pointwise(shape, ty, |this, scope, point| {
                let mut positions = point.to_vec();
                let moved = &mut positions[shape.iter().position(|&other| other == dim).unwrap()];
                *moved = this.emit(scope, format!("stencil.shift {moved} by {offset} : <@{dim}>"));
                this.access(scope, &temp, &positions).0
            })
        });
        let [start, end] = [start, end].map(|cut| self.top(arithmetic::constant("index", cut as u64)));
        self.piecewise(dim, vec![(before, start), (temp, end)], after)
    }

    /// Generates a scan that either runs far beyond the main domain, or is replaced by another temp outside its range.
    fn scan(&mut self, shape: Shape, ty: Ty, dim: Dim) -> Shaped {
        let Range { start, end } = self.main_domain[dim];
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

    /// Generates a scan if there is a `range`, and an apply otherwise. Returns its results, of which the first has type
    /// `ty`.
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

    /// Returns the result types of an op: `first`, and sometimes one or two more.
    pub fn result_types(&mut self, first: Ty) -> Vec<Ty> {
        std::iter::once(first)
            .chain((0..self.random.pick(&[0, 0, 0, 0, 1, 1, 2])).map(|_| self.element_type()))
            .collect()
    }

    pub fn store(&mut self) {
        let (shape, ty) = (self.shape(), self.element_type());
        if self.has_columns && self.random.percent(40) {
            return self.store_column(shape, ty);
        }
        let temp = if self.random.percent(75) { self.computed(shape, ty) } else { self.temp(shape, ty) };
        self.store_temp(&temp);
    }

    pub fn store_temp(&mut self, temp: &Shaped) {
        let field = self.field(temp.shape, temp.ty, true);
        let mut ranges = Vec::new();
        for dim in self.random.shuffled(temp.shape.to_vec()) {
            let [start, stop] = self.range(dim, 85);
            ranges.push(format!("@{dim} = {start} to {stop}"));
        }
        let store = format!("stencil.store {} into {} [{}]", temp.name, field.name, ranges.join(", "));
        self.case.lines.push(format!("{store} : {}", field.spelling()));
    }
}
