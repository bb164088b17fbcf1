//! Imports a stencil's parameters, and its loops in order.

use rustc_hash::{FxHashMap, FxHashSet};
use stencil_dialects::prelude::*;
use stencil_frontend::{Element, Emitter, Input};

use crate::Form;
use crate::choices::Choice;
use crate::dependences::Sweep;
use crate::faults::Faults;
use crate::prune::prune;
use crate::space::{Area, Grid, K, Span, axis_name};
use crate::syntax::{Order, Position};
use crate::tree::{Loop, Statement, StatementKind, Stencil, Touch, VariableId};
use crate::versions::{Piece, Version};

/// The names of the parameters that hold the domain's sizes.
const SIZE_NAMES: [&str; 3] = ["ni", "nj", "nk"];

pub struct Importer<'a> {
    pub stencil: &'a Stencil,
    pub out: &'a mut Emitter,
    pub grid: Grid,
    /// The dimension of each axis.
    pub dims: Vec<Dim>,
    /// The domain's sizes, as indices.
    pub sizes: [Value; 3],
    pub parameters: Vec<Value>,
    /// For each variable, the first that is the same array. That one stands for both.
    pub storage: Vec<VariableId>,
    /// The pairs of arguments that overlap without being the same array, in both orders.
    pub overlaps: FxHashSet<[VariableId; 2]>,
    /// Each variable's values before the current loop.
    pub versions: Vec<Version>,
    /// The arguments that have been assigned but not yet stored, in the order of their last assignments.
    pub unstored: Vec<VariableId>,
    /// The levels that span all assignments to each argument at fixed levels.
    pub assigned_levels: FxHashMap<VariableId, Span>,
    /// The temps that [`Importer::view`] has made.
    pub merged: FxHashMap<Choice, Value>,
    pub faults: Faults,
}

/// Writes the program, and returns the least size of the domain along each axis.
pub fn write<'a>(stencil: &'a Stencil, form: &Form, out: &'a mut Emitter) -> Result<[i64; 3]> {
    let mut importer = Importer::new(stencil, form, out)?;
    let mut sweeps = Vec::new();
    stencil.loops.iter().try_for_each(|each| importer.add_sweeps(each, &mut sweeps))?;
    importer.infer_needs(&mut sweeps);
    for sweep in &sweeps {
        importer.check_overlaps(sweep)?;
        importer.run(sweep)?;
        let overlapped = importer.overlaps.iter().filter(|pair| sweep.last_writer.contains_key(&pair[0]));
        let mut stale = Vec::from_iter(overlapped.flatten().copied());
        if !stale.is_empty() {
            stale.sort_unstable();
            stale.extend(&importer.unstored);
            importer.store_all()?;
            stale.into_iter().for_each(|variable| importer.load(variable));
        }
    }
    importer.locate(stencil.position);
    importer.store_all()?;
    let (least, body) = (importer.require_sizes(), importer.out.top().block());
    prune(body);
    // Aliases act in statement order, which only a program that was made for them does.
    if form.aliases.is_empty() {
        body.parent().and_then(ops::Program::of).expect("the body is a program's").set_unaliased();
    }
    Ok(least)
}

impl<'a> Importer<'a> {
    fn new(stencil: &'a Stencil, form: &Form, out: &'a mut Emitter) -> Result<Self> {
        let ctx = out.ctx();
        let data_axes = stencil.variables.iter().map(|variable| variable.data.len()).max().unwrap_or(0);
        let kind =
            |axis| *[DimKind::Horizontal, DimKind::Horizontal, DimKind::Vertical].get(axis).unwrap_or(&DimKind::Data);
        let dims = Vec::from_iter((0..3 + data_axes).map(|axis| out.declare_dim(&axis_name(axis), kind(axis))));

        let mut parameters = Vec::new();
        for (number, variable) in stencil.variables[..stencil.parameter_count].iter().enumerate() {
            let (path, element) = (vec![number], variable.element);
            let own = Vec::from_iter(variable.axis_numbers().into_iter().map(|axis| dims[axis]));
            let (ty, input) = match variable.axes {
                None => (element.ty(ctx), Input::Scalar { path, element }),
                Some(_) => {
                    let names = variable.axis_numbers().into_iter().map(axis_name).collect();
                    (element.ty(ctx).field_over(&own), Input::Field { path, element, dims: names })
                }
            };
            parameters.push(out.add_param(&variable.name, ty, input));
        }
        let sizes = [0, 1, K].map(|axis| {
            let input = Input::Scalar { path: vec![stencil.parameter_count + axis], element: Element::Int32 };
            let size = out.add_param(SIZE_NAMES[axis], ctx.int(32), input);
            out.cast(Arith::IndexCast, size, ctx.index())
        });

        let mut storage = Vec::from_iter(0..stencil.variables.len());
        for alias in form.aliases.iter().filter(|alias| alias.is_exact) {
            let [a, b] = [storage[alias.first], storage[alias.second]];
            storage.iter_mut().filter(|one| **one == a.max(b)).for_each(|one| *one = a.min(b));
        }
        let partial = form.aliases.iter().map(|alias| [storage[alias.first], storage[alias.second]]);
        let overlaps = partial.filter(|[a, b]| a != b).flat_map(|[a, b]| [[a, b], [b, a]]).collect();
        let (grid, versions) = (Grid::new(form.sizes), vec![Version::default(); storage.len()]);
        let (unstored, assigned_levels, merged, faults) = Default::default();
        let mut importer = Self {
            stencil,
            out,
            grid,
            dims,
            sizes,
            parameters,
            storage,
            overlaps,
            versions,
            unstored,
            assigned_levels,
            merged,
            faults,
        };
        let fields = (0..stencil.parameter_count).filter(|&number| stencil.variables[number].axes.is_some());
        fields.for_each(|field| importer.load(field));
        Ok(importer)
    }

    fn load(&mut self, field: VariableId) {
        let space = vec![Span::ALL; 3 + self.stencil.variables[field].data.len()];
        let value = self.out.builder().load(self.parameters[field]);
        self.versions[field] = Version::default().with(&self.grid, Piece { space, value });
    }

    /// Gives the ops and errors that follow a position, if there is one.
    pub fn locate(&mut self, position: Option<Position>) {
        if let Some((file, line, column)) = position
            && let Some(file) = self.stencil.files.get(file)
        {
            self.out.locate(file, line, column);
        }
    }

    pub fn error_at(&self, position: Option<Position>, message: impl Into<String>) -> Error {
        let at = self.stencil.source_position(position);
        at.map_or(self.out.loc, |at| self.out.ctx().file_loc(&at.file, at.line, at.column)).error(message)
    }

    pub fn zero(&mut self, variable: VariableId) -> Value {
        let ty = self.stencil.variables[variable].element.ty(self.out.ctx());
        if ty.is_float() { self.out.float(ty, 0.0) } else { self.out.int(ty, 0) }
    }

    fn add_sweeps(&mut self, source: &'a Loop, sweeps: &mut Vec<Sweep<'a>>) -> Result<()> {
        let Loop { mut order, levels, position, .. } = *source;
        if self.grid.is_empty(K, levels) {
            return Ok(());
        }
        if !self.grid.covers(&[Span::ALL, Span::ALL, Span::DOMAIN], &[Span::ALL, Span::ALL, levels]) {
            let count = self.grid.sizes[K].map_or_else(String::new, |count| format!(" of {count} levels"));
            return Err(self.error_at(position, format!("this interval leaves the domain{count}")));
        }
        let mut steps = Vec::new();
        source.body.iter().for_each(|statement| self.add_steps(statement, [Span::ALL; 2], &mut steps));
        // A loop over one level may read at a computed level what it has just written.
        let mut has_computed_levels = false;
        for (statement, _) in &steps {
            statement.visit(&mut |touch, _| {
                has_computed_levels |= touch.access().is_some_and(|access| access.fixed_offset().is_none());
            });
        }
        if has_computed_levels && levels.length() == Some(1) {
            order = Order::Forward;
        }
        for steps in steps.chunks(if order == Order::Parallel { 1 } else { steps.len().max(1) }) {
            sweeps.push(self.sweep(order, levels, position, steps)?);
        }
        Ok(())
    }

    /// Adds a statement as a step, or a region as a step for each of its statements.
    fn add_steps(&self, statement: &'a Statement, within: Area, steps: &mut Vec<(&'a Statement, Area)>) {
        let StatementKind::Region(region, body) = &statement.kind else { return steps.push((statement, within)) };
        let Some(within) = self.grid.intersect(&within, region) else { return };
        let (written, mut reads_own_results) = (statement.writes(), false);
        statement.visit(&mut |touch, _| {
            if let Touch::Read(read) = touch {
                reads_own_results |=
                    read.is_sideways() && written.iter().any(|target| target.variable == read.variable);
            }
        });
        // Such a block stays whole, as GT4Py's backends disagree about it.
        if reads_own_results {
            return steps.push((statement, within));
        }
        body.iter().for_each(|inner| self.add_steps(inner, within, steps));
    }

    /// Makes the program refuse a domain for which it was not made. Returns the least sizes.
    fn require_sizes(&mut self) -> [i64; 3] {
        let least = self.grid.least_sizes();
        for axis in 0..3 {
            let (predicate, relation) = match self.grid.sizes[axis] {
                Some(_) => (IntPredicate::Eq, "exactly"),
                None => (IntPredicate::Sge, "at least"),
            };
            let count = self.out.index(least[axis]);
            // The lower bound changes no size that passes the check, and lets the compiler order the ends of ranges.
            let (size, users) = (self.sizes[axis], self.sizes[axis].uses());
            let after = Builder::after(size.def().expect("a size is a cast"));
            let bounded = after.maxsi(size, after.index(least[axis]));
            users.into_iter().for_each(|(user, operand)| user.set_operand(operand, bounded));
            let holds = self.out.cmpi(predicate, size, count);
            let problem = format!("`{}` must be {relation} {}", SIZE_NAMES[axis], least[axis]);
            self.out.head().check(holds, &problem);
        }
        least
    }
}
