//! What a step's variables hold from one call to the next.

use std::any::Any;
use std::ffi::c_void;
use std::ops::Range;
use std::path::Path;
use std::ptr;
use std::rc::Rc;

use stencil_runtime::step::{Cut, Holds, Slice, Variable};
use stencil_runtime::{Arg, BatchGraphs, DType, DeviceField, Field, FieldView, Memory, RunOptions, Scalar, Table};

use super::LoadedStep;
use super::constants::Constants;
use super::host::Host;
use super::numbers::Numbers;
use crate::blocks::{Blocking, blocking_among};
use crate::program::{Pointers, read_field, read_scalar, read_table};
use crate::settings;
use crate::status::{Failure, Result};

/// A step that has been through `init`.
pub struct Instance {
    pub loaded: &'static LoadedStep,
    /// The value of each variable. That of an argument is a placeholder.
    pub values: Vec<Arg<'static>>,
    /// What [`blocking_of`] gave for each variable during `init`.
    pub blockings: Rc<[Option<(usize, Blocking)>]>,
    pub form: usize,
    pub host: Host,
    pub graphs: BatchGraphs,
    /// A field without axes for each reduction and type so far.
    reductions: Vec<((usize, DType), FieldView<'static>)>,
    /// The fields and tables that `values` and `reductions` refer to, where the caller does not own them.
    owned: Vec<Box<dyn Any>>,
}

impl LoadedStep {
    pub fn memory(&self, options: &RunOptions) -> Memory {
        self.programs.first().map_or(Memory::Host, |program| program.memory(options))
    }
}

/// Returns the axis of a variable that this thread has said to lie in blocks, and how it does.
pub fn blocking_of(variable: &Variable) -> Option<(usize, Blocking)> {
    if let Holds::Field { dims, .. } = &variable.kind { blocking_among(dims) } else { None }
}

/// Reads the value that a caller has passed for a variable.
///
/// # Safety
/// `pointer` must be as an entry of [`Pointers`] is, and what it leads to must last for as long as the result is used.
pub unsafe fn read(variable: &Variable, pointer: *const c_void, memory: Memory) -> Result<Arg<'static>> {
    let Variable { name, kind, .. } = variable;
    if pointer.is_null() {
        return Err(Failure::of_argument(name, "is null"));
    }
    // SAFETY: the caller vouches for the pointer.
    unsafe {
        match kind {
            Holds::Field { dims, dtype, .. } => match read_field(name, pointer, dims, memory, true)? {
                view if (view.dtype(), view.axes().len()) == (*dtype, dims.len()) => Ok(Arg::Field(view)),
                _ => Err(Failure::of_argument(name, format!("must be {dtype} over ({})", dims.join(", ")))),
            },
            Holds::Table => read_table(name, pointer).map(Arg::Table),
            Holds::Scalar(dtype) => Ok(Arg::Scalar(read_scalar(*dtype, pointer))),
        }
    }
}

impl Instance {
    /// # Safety
    /// `pointers` must have an entry for each variable that is no argument, which is null or meets the conditions of
    /// [`read`] for as long as the result lives.
    pub unsafe fn new(
        loaded: &'static LoadedStep,
        file: Option<&Path>,
        mut pointers: Pointers,
        host: Host,
    ) -> Result<Self> {
        let step = &loaded.step;
        let first_host_call = step.phases.iter().flat_map(|phase| &phase.parts).flat_map(|part| &part.hosts).next();
        if let (Some(call), false) = (first_host_call, host.is_given()) {
            return Err(Failure::of_argument(
                "host",
                format!("is missing, and the step calls `{}` at {}", call.name, call.place),
            ));
        }
        let mut file = file.map(|path| Constants::open(path, &step.fingerprint)).transpose()?;
        let (values, graphs, reductions, owned) = Default::default();
        let blockings = step.variables.iter().map(blocking_of).collect();
        let mut instance = Self { loaded, values, blockings, form: 0, host, graphs, reductions, owned };
        let memory = loaded.memory(&settings::options());
        for (variable, &unit_axis) in step.variables.iter().zip(&loaded.unit_axes) {
            if variable.is_argument {
                instance.values.push(Arg::Scalar(Scalar::Bool(false)));
                continue;
            }
            // SAFETY: the caller vouches for this entry, and for what it leads to.
            let given = unsafe { (!(*pointers).is_null()).then(|| read(variable, *pointers, memory)) };
            pointers = pointers.wrapping_add(1);
            let value = given.unwrap_or_else(|| {
                let missing =
                    || Failure::of_argument(&variable.name, "is not given, and there is no file of constants");
                instance.load(file.as_mut().ok_or_else(missing)?, variable, unit_axis, memory)
            })?;
            instance.values.push(value);
        }
        Ok(instance)
    }

    fn load(
        &mut self,
        file: &mut Constants,
        variable: &Variable,
        unit_axis: usize,
        memory: Memory,
    ) -> Result<Arg<'static>> {
        let (dtype, dims) = match &variable.kind {
            Holds::Field { dims, dtype, .. } => (*dtype, dims.clone()),
            Holds::Table => (DType::I32, vec![String::new(); 2]),
            Holds::Scalar(dtype) => (*dtype, Vec::new()),
        };
        let field =
            file.read(&variable.name, dtype, dims.len(), |ranges| allocate(variable, dtype, &dims, ranges, unit_axis))?;
        Ok(match variable.kind {
            Holds::Field { .. } => Arg::Field(self.keep(field, memory)?),
            Holds::Scalar(_) => Arg::Scalar(field.view().get(&[]).unwrap_or(Scalar::from_bits(dtype, 0))),
            Holds::Table => {
                let table = Box::new(Table::from_view(&field.view())?);
                // SAFETY: the box is not moved from or dropped until the instance is, which holds every use of it.
                let kept = unsafe { &*ptr::from_ref(&*table) };
                self.owned.push(table);
                Arg::Table(kept)
            }
        })
    }

    /// Keeps a field in `memory` for as long as the instance lives, and returns a view of it.
    fn keep(&mut self, mut field: Field, memory: Memory) -> Result<FieldView<'static>> {
        // SAFETY: a field's memory does not move with the field, and `owned` keeps it for as long as the instance does
        // any view of it.
        let lasting = |view: FieldView| unsafe { std::mem::transmute::<FieldView<'_>, FieldView<'static>>(view) };
        let (view, owner): (_, Box<dyn Any>) = match memory {
            Memory::Host => (lasting(field.view_mut()), Box::new(field)),
            Memory::Device => {
                let mut copy = DeviceField::upload(&field)?;
                (lasting(copy.view_mut()), Box::new(copy))
            }
        };
        self.owned.push(owner);
        Ok(view)
    }

    /// Returns the field that takes the result of a reduction.
    pub fn reduction(&mut self, number: usize, dtype: DType, memory: Memory) -> Result<FieldView<'static>> {
        if let Some((_, view)) =
            self.reductions.iter().find(|(key, view)| *key == (number, dtype) && view.memory() == memory)
        {
            return Ok(view.clone());
        }
        let view = self.keep(Field::zeros(dtype, &[], &[])?, memory)?;
        self.reductions.push(((number, dtype), view.clone()));
        Ok(view)
    }
}

/// Returns a field of zeros in the layout of the model's own arrays, with blocks if this thread has asked for them.
fn allocate(
    variable: &Variable,
    dtype: DType,
    dims: &[String],
    ranges: &[Range<i64>],
    unit_axis: usize,
) -> Result<Field> {
    let mut order = Vec::from_iter((0..dims.len()).filter(|&axis| axis != unit_axis));
    if unit_axis + 1 != dims.len() {
        order.reverse();
    }
    order.extend((!dims.is_empty()).then_some(unit_axis));
    let Some((axis, blocking)) = blocking_of(variable) else { return Ok(Field::zeros(dtype, ranges, &order)?) };
    if ranges[axis] != (0..blocking.count) {
        let (dim, range, count) = (&dims[axis], &ranges[axis], blocking.count);
        let problem =
            format!("has the positions {range:?} along {dim} in the file, but stencil_set_blocks says {count}");
        return Err(Failure::of_argument(&variable.name, problem));
    }
    Ok(Field::zeros_in_blocks(dtype, ranges, &order, axis, blocking.nproma)?)
}

/// Returns the part of a variable's field that `slice` takes.
pub fn take<'a>(values: &[Arg<'a>], numbers: &Numbers, slice: &Slice) -> Result<FieldView<'a>> {
    let Arg::Field(whole) = &values[slice.variable] else { return Err(Failure::refusal("the library is damaged")) };
    if slice.cuts.is_empty() {
        return Ok(whole.clone());
    }
    let position = |number: usize| {
        numbers.get(number)?.and_then(Scalar::to_i64).ok_or_else(|| Failure::refusal("a domain's bound is no integer"))
    };
    let range = |(cut, axis): (&Cut, &stencil_runtime::Axis)| match *cut {
        Cut::Keep { front, back, .. } => Ok(axis.start.saturating_add(front)..axis.end.saturating_sub(back)),
        Cut::Between(start, stop) => Ok(position(start)?..position(stop)?),
        Cut::Fix(index) => {
            let position = if index < 0 { axis.end } else { axis.start }.saturating_add(index);
            Ok(position..position.saturating_add(1))
        }
    };
    let ranges = slice.cuts.iter().zip(whole.axes()).map(range).collect::<Result<Vec<_>>>()?;
    let (mut view, mut starts) = (whole.clone().narrowed(&ranges)?, Vec::new());
    for (axis, (cut, range)) in slice.cuts.iter().zip(ranges).enumerate().rev() {
        match cut {
            Cut::Keep { start, .. } => starts.insert(0, start.unwrap_or(range.start)),
            Cut::Between(..) => starts.insert(0, range.start),
            Cut::Fix(_) => view = view.fixed_at(axis, range.start)?,
        }
    }
    Ok(view.starting_at(&starts)?)
}
