//! One rank's share of a call on a mesh. See `docs/mpi.md`.

mod decomposition;
mod exchange;
mod world;

use std::sync::Arc;

use stencil_runtime::mesh::{Location, Mesh};
use stencil_runtime::{Arg, Axis, Field, FieldView, ParamKind, RunOptions, Scalar, Table, Variant};

pub(crate) use exchange::Traffic;
pub(crate) use world::World;

use crate::{Compiled, Diagnostic, Options, Program, elements};
use decomposition::{Link, Part, Whole};
use exchange::Exchanger;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

enum Value {
    Field(Field),
    Table(Table),
    Scalar(Scalar),
}

/// A program and its arguments, on one rank.
pub(crate) struct Share {
    world: &'static World,
    compiled: Compiled,
    values: Vec<Value>,
    /// For each of the program's own parameters that is a split field: its axis, and the number of that dimension.
    splits: Vec<Option<(usize, usize)>>,
    exchanger: Arc<Exchanger>,
    /// The number of points along each split dimension.
    sizes: Vec<usize>,
    pub depth: usize,
}

impl Share {
    /// Takes this rank's part of `args`, which are the same on all ranks.
    pub fn new(world: &'static World, program: &Program, options: &Options, mesh: &Mesh, args: &[Arg]) -> Result<Self> {
        let (of_a_rank, dims, depth) = program.with_ir(|_, module, op| {
            let depth = stencil_passes::halo_depth(op).map_err(|error| program.source().error(vec![error.into()]))?;
            let dims = Vec::from_iter(stencil_passes::split_dims(op).iter().map(|dim| dim.name().to_owned()));
            stencil_passes::add_ranks(op);
            Ok((Program::of_module(module, None, program.source().clone())?, dims, depth))
        })?;
        let (params, number_of) = (&program.signature().params, |dim: &String| dims.iter().position(|one| one == dim));
        // Each rank has only its part of the mesh to check the program against.
        program.compile(options).prepare(args)?.check_extents(args)?;
        if Variant::of(program.signature(), args)?
            .params
            .iter()
            .enumerate()
            .any(|(number, facts)| facts.storage != number)
        {
            return Err("on several ranks, no two fields may share memory".into());
        }
        let link = |(param, arg): (&stencil_runtime::Param, &Arg<'_>)| match (&param.kind, arg) {
            (ParamKind::Table { source, target, .. }, Arg::Table(_)) => Some((number_of(source)?, number_of(target)?)),
            _ => None,
        };
        let tables = args.iter().filter_map(|arg| if let Arg::Table(table) = arg { Some(*table) } else { None });
        let links = params.iter().zip(args).filter_map(link).zip(tables).map(|((source, target), table)| Link {
            table,
            source,
            target,
        });
        let whole = Whole { owners: owners(world, mesh, &dims)?, links: links.collect(), depth };
        let (parts, mut links) = (whole.parts(world.rank, &whole.owned(world.count)), whole.links.iter());

        let split = |kind: &ParamKind| match kind {
            ParamKind::Field { dims, .. } => {
                dims.iter().enumerate().find_map(|(axis, dim)| Some((axis, number_of(dim)?)))
            }
            _ => None,
        };
        let (splits, mut values) = (Vec::from_iter(params.iter().map(|param| split(&param.kind))), Vec::new());
        for (arg, split) in args.iter().zip(&splits) {
            values.push(match arg {
                Arg::Field(view) => Value::Field(local_field(view, split.map(|(axis, dim)| (axis, &parts[dim])))?),
                Arg::Table(_) => Value::Table(links.next().expect("each table has a link").localized(&parts)?),
                Arg::Scalar(value) => Value::Scalar(*value),
            });
        }
        let (sizes, index) =
            (Vec::from_iter(whole.owners.iter().map(Vec::len)), |number: usize| Value::Scalar((number as i64).into()));
        for (Part { numbers, interior, owned, .. }, &size) in parts.iter().zip(&sizes) {
            let all = 0..numbers.len() as i64;
            values.push(Value::Field(Field::from_fn(&[all], &[0], |at| i64::from(numbers[at[0] as usize]))?));
            values.extend([size, *interior, *owned, numbers.len()].map(index));
        }
        values.extend([world.rank, world.count].map(index));
        let (compiled, exchanger) =
            (Compiled::unchecked(of_a_rank, options.clone()), Arc::new(Exchanger::new(world, parts)));
        Ok(Self { world, compiled, values, splits, exchanger, sizes, depth })
    }

    fn args(values: &mut [Value]) -> Vec<Arg<'_>> {
        let args = values.iter_mut().map(|value| match value {
            Value::Field(field) => field.view_mut().into(),
            Value::Table(table) => Arg::Table(table),
            Value::Scalar(value) => Arg::Scalar(*value),
        });
        args.collect()
    }

    pub fn explain(&mut self) -> crate::Result<Vec<Diagnostic>> {
        self.compiled.explain(&Self::args(&mut self.values))
    }

    /// Returns when every rank has finished.
    pub fn call(&mut self, options: &RunOptions) -> crate::Result<()> {
        let mut options = options.clone();
        options.ranks = Some(self.exchanger.clone());
        self.compiled.run(&Self::args(&mut self.values), &options)?;
        self.world.all_gather(&[0]);
        Ok(())
    }

    /// Of all ranks and calls so far. All ranks must ask.
    pub fn traffic(&self) -> Traffic {
        let own = self.exchanger.traffic();
        let total = |count: u64| {
            self.world.all_gather(&count.to_ne_bytes()).as_chunks().0.iter().map(|&one| u64::from_ne_bytes(one)).sum()
        };
        Traffic { exchanges: own.exchanges, messages: total(own.messages), bytes: total(own.bytes) }
    }

    /// The whole of a parameter's field, on the first rank. All ranks must ask.
    pub fn gather(&self, param: usize) -> Result<Option<Field>> {
        let Value::Field(own) = &self.values[param] else { return Ok(None) };
        let Some((axis, dim)) = self.splits[param] else { return Ok((self.world.rank == 0).then(|| own.clone())) };
        let (part, size) = (&self.exchanger.parts[dim], own.dtype().size());
        let (view, mut ranges) = (own.view(), Vec::from_iter(own.axes().iter().map(Axis::range)));
        // Each point goes as its number, then its values.
        ranges[axis] = 0..1;
        let mut column = Vec::from_iter(crate::interpreter::points(&ranges));
        let mut message = Vec::new();
        for (local, number) in (0..).zip(&part.numbers[..part.owned]) {
            message.extend(number.to_le_bytes());
            for position in &mut column {
                position[axis] = local;
                message.extend(&view.get(position).expect("the rank has the point").to_bits().to_le_bytes()[..size]);
            }
        }
        let Some(messages) = self.world.gather(message) else { return Ok(None) };
        ranges[axis] = 0..self.sizes[dim] as i64;
        let mut whole = Field::zeros(own.dtype(), &ranges, &order_of(own.axes()))?;
        let target = whole.view_mut();
        for (number, values) in messages.chunks(4 + size * column.len()).filter_map(<[u8]>::split_first_chunk) {
            for (position, bytes) in column.iter_mut().zip(values.chunks(size)) {
                position[axis] = u32::from_le_bytes(*number).into();
                let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                target.set(position, Scalar::from_bits(own.dtype(), bits))?;
            }
        }
        drop(target);
        Ok(Some(whole))
    }
}

/// METIS shares out the cells. An edge or a vertex goes with its first cell.
fn owners(world: &World, mesh: &Mesh, dims: &[String]) -> Result<Vec<Vec<u32>>> {
    let (cells, beside) = (mesh.size(Location::Cell), mesh.table("C2E2C")?);
    if cells < world.count {
        return Err(format!("there are {} ranks, but only {cells} cells", world.count).into());
    }
    let row = |table: &Table, row| {
        Vec::from_iter((0..table.width()).filter_map(|slot| table.get(row, slot)).filter(|&cell| cell >= 0))
    };
    let of_cells = world.partition((0..cells).map(|cell| row(beside, cell))).ok_or("METIS cannot divide the mesh")?;
    let of_dim = |dim: &String| {
        let table = match Location::from_dim(dim) {
            Some(Location::Cell) => return Ok(of_cells.clone()),
            Some(location) => mesh.table(if location == Location::Edge { "E2C" } else { "V2C" })?,
            None => return Err(format!("several ranks can share out Cell, Edge and Vertex, but not {dim}").into()),
        };
        Ok((0..table.rows())
            .map(|point| row(table, point).first().map_or(0, |&cell| of_cells[cell as usize]))
            .collect())
    };
    dims.iter().map(of_dim).collect()
}

/// The axes from the outermost to the contiguous one.
fn order_of(axes: &[Axis]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..axes.len());
    order.sort_by_key(|&axis| std::cmp::Reverse((axes[axis].stride, axes[axis].extent())));
    order
}

/// The halo starts with all bits set, which no missing exchange could get away with.
fn local_field(whole: &FieldView, split: Option<(usize, &Part)>) -> Result<Field> {
    let (mut ranges, order) = (Vec::from_iter(whole.axes().iter().map(Axis::range)), order_of(whole.axes()));
    let Some((axis, part)) = split else { return Ok(elements::copy(whole, &ranges, &order)?) };
    let (mut there, stale) = (vec![0; ranges.len()], Scalar::from_bits(whole.dtype(), u64::MAX));
    ranges[axis] = 0..part.numbers.len() as i64;
    Ok(elements::field_from_fn(whole.dtype(), &ranges, &order, |position| {
        there.copy_from_slice(position);
        there[axis] = part.numbers[position[axis] as usize].into();
        whole.get(&there).filter(|_| (position[axis] as usize) < part.owned).unwrap_or(stale)
    })?)
}
