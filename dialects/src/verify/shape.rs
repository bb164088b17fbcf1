//! The rules of single ops, which hold before and after every pass.

use super::{column, ensure, half_levels, list};
use crate::prelude::*;

pub fn verify(op: Op) -> Result<()> {
    match op.view() {
        View::DimDecl(dim) => {
            ensure!(dim.kind().is_some(), op, "a dimension is `horizontal`, `vertical`, `local` or `data`");
            half_levels::verify_declaration(dim)?;
        }
        View::Column(column) => column::verify_column(column)?,
        View::Array(array) => column::verify_array(array)?,
        View::Get(get) => column::verify_element(op, get.array(), &get.positions())?,
        View::Set(set) => column::verify_element(op, set.array(), &set.positions())?,
        View::Bounds(bounds) => has_dim(op, bounds.memory().ty(), bounds.dim())?,
        View::Store(store) => covers(op, &listed_dims(op, 2)?, store.field().ty())?,
        View::Apply(_) => producer(op, &[], op.operands())?,
        View::Scan(scan) => {
            let inits = scan.inits();
            producer(op, &types(&inits), op.operands_from(2 + inits.len()))?;
            let state: Vec<_> = op.result_types().into_iter().map(Type::element).collect();
            same(op, "the initial values", &types(&inits), &state)?;
            has_dim(op, op.result(0).ty(), scan.range().dim)?;
        }
        View::Piecewise(piecewise) => {
            let (count, temp) = (op.operand_count(), op.result(0).ty());
            ensure!(count >= 3 && count % 2 == 1, op, "expected one or more temps with cuts, then one more temp");
            let parts: Vec<_> = [temp, op.ctx().index()].into_iter().cycle().take(count).collect();
            same(op, "the parts", &types(&op.operands()), &parts)?;
            has_dim(op, temp, piecewise.dim())?;
        }
        View::DomainReduce(reduce) => super::solvers::verify_reduce(reduce)?,
        View::Loop(repeat) => super::solvers::verify_loop(repeat)?,
        View::Share(share) => {
            let (dims, wraps) = (share.field().ty().dims(), op.attr("wraps").and_then(Attr::as_dim));
            let bounds = 2 * (dims.len() + usize::from(wraps.is_some()));
            let is_listed = op.attr("dims").and_then(Attr::as_dims) == Some(dims) && op.operand_count() == 1 + bounds;
            ensure!(is_listed, op, "expected a range for each of the field's dimensions in order, and for any period");
            ensure!(share.depths().is_empty() != share.across().is_empty(), op, "expected either `depths` or `across`");
            wraps.map_or(Ok(()), |dim| has_dim(op, share.field().ty(), dim))?;
        }
        View::Repeat(repeat) => super::solvers::verify_repeat(repeat)?,
        View::Shift(_) => literal_or_operand(op, op.operand_count() == 2)?,
        View::At(_) => {
            let sizes = op.attr("operandSegmentSizes").and_then(Attr::as_i32s).unwrap_or_default();
            ensure!(sizes.get(1) == sizes.get(2), op, "a range needs a start and a stop");
            literal_or_operand(op, sizes.first() == Some(&1))?;
        }
        View::Reduce(reduce) => {
            let (table, results) = (reduce.table_type(), op.result_types());
            ensure!(!results.is_empty(), op, "`neighbor.reduce` needs at least one result");
            same(op, "the initial values", &types(&reduce.inits()), &results)?;
            body(op, &[table.local, table.target], &results, OpKind::ReduceYield, &results)?;
        }
        View::TableRange(range) => {
            let width = range.table().ty().as_table().map_or(0, |table| table.width);
            ensure!(range.slot().is_none_or(|slot| (0..width).contains(&slot)), op, "the table has {width} slots");
        }
        View::Halo(halo) => {
            ensure!(op.result_count() == 3 + chain_count(op, 3)?, op, "expected three results, and one per chain");
            ensure!(
                halo.order().def().and_then(ops::Order::of).is_some(),
                op,
                "expected the result of `neighbor.order`"
            );
            let steps = halo.chains().into_iter().flat_map(|chain| chain.into_iter().enumerate());
            for (step, (list, _)) in steps.filter(|(_, (list, _))| list.ty().as_table().is_none()) {
                let outer = list.def().and_then(ops::Halo::of).filter(|_| step == 0 && list.number() == 1);
                ensure!(
                    outer.is_some_and(|outer| outer.order() == halo.order()),
                    op,
                    "a chain has only tables, but may start with the neighbours of a halo of the same order"
                );
            }
        }
        View::Lines(lines) => {
            let has_steps = chain_count(op, 2)? > 0 && lines.chains().iter().all(|chain| !chain.is_empty());
            ensure!(has_steps, op, "expected at least one chain, and at least one step in each");
        }
        View::Math(math) => {
            let name = op.attr("function").and_then(Attr::as_string).unwrap_or_default();
            let arity =
                math.known_function().ok_or_else(|| op.error(format!("there is no function `{name}`")))?.arity();
            ensure!(op.operand_count() == arity, op, "`{name}` takes {arity} operands, not {}", op.operand_count());
            let ty = op.result(0).ty();
            ensure!(ty.element().is_float() && ty.with_element(ty.element()) == ty, op, "`{name}` takes f32 or f64");
        }
        View::Require(require) => {
            listed_dims(op, 1)?.into_iter().try_for_each(|dim| has_dim(op, require.memory().ty(), dim))?;
        }
        View::Report(report) => {
            same(op, "the operands", &types(&op.operands()), &[op.ctx().int(64).field_over(&[]); 2])?;
            ensure!(
                report.sites().is_some(),
                op,
                "expected a parameter, an axis and a place for each site, or a message"
            );
        }
        View::Alloc(alloc) => {
            let dims = listed_dims(op, 0)?;
            covers(op, &dims, op.result(0).ty())?;
            ensure!(alloc.extents().is_none_or(|all| all.len() == dims.len()), op, "expected an extent per dimension");
        }
        View::Kernel(kernel) => {
            let sizes = op.attr("operandSegmentSizes").and_then(Attr::as_i32s).unwrap_or_default();
            let dims = op.attr("dims").and_then(Attr::as_dims).unwrap_or_default();
            let rank = dims.len();
            ensure!(sizes.first() == Some(&(2 * rank as i32)), op, "expected a start and a stop per dimension");
            repeated(&dims).map_or(Ok(()), |dim| Err(op.error(format!("the domain lists {dim} twice"))))?;
            let tiles = kernel.tile_sizes();
            let is_sized = tiles.len() == rank && tiles.iter().all(|&size| size >= 0);
            ensure!(is_sized, op, "expected a tile size, of 0 or more, per dimension");
            same(op, "the body's arguments", &types(&op.body().args()), &vec![op.ctx().index(); 2 * rank])?;
            ensure!(op.attr("stream").is_none() || kernel.stream().is_some(), op, "`stream` is auto, always or never");
        }
        View::FieldRead(_) | View::ReadPair(_) | View::Prefetch(_) => indexes(op, op.operand(0), &op.operands_from(1))?,
        View::Write(write) => indexes(op, write.field(), &write.indices())?,
        View::WritePair(write) => indexes(op, write.field(), &write.indices())?,
        View::Address(address) => {
            ensure!(op.result(0).ty().is_pointer(), op, "an address is an `llvm.ptr`");
            indexes(op, address.field(), &address.indices())?;
        }
        View::Stride(stride) => has_dim(op, stride.field().ty(), stride.dim())?,
        _ => {}
    }
    Ok(())
}

/// Checks an apply or a scan, given the types of its carried state and the bounds of its domain.
fn producer(op: Op, state: &[Type], bounds: Vec<Value>) -> Result<()> {
    let temps = op.result_types();
    ensure!(!temps.is_empty(), op, "`{}` needs at least one result", op.name());
    let dims = temps[0].dims();
    ensure!(temps[1..].iter().all(|temp| temp.dims() == dims), op, "all results must have the same dimensions");
    if !bounds.is_empty() {
        same(op, "the bounds", &types(&bounds), &vec![op.ctx().index(); 2 * dims.len()])?;
    }
    body(op, &dims, state, OpKind::Yield, &temps.into_iter().map(Type::element).collect::<Vec<_>>())
}

/// Checks that the body takes positions along `dims` followed by `state`, and yields `results` with `terminator`.
pub fn body(op: Op, dims: &[Dim], state: &[Type], terminator: OpKind, results: &[Type]) -> Result<()> {
    let arguments: Vec<_> = dims.iter().map(|dim| dim.position_type()).chain(state.iter().copied()).collect();
    same(op, "the body's arguments", &types(&op.body().args()), &arguments)?;
    let end = op.body().terminator().filter(|end| end.is(terminator));
    let end =
        end.ok_or_else(|| op.error(format!("the body must end with `{}`", terminator.name().unwrap_or_default())))?;
    same(end, "the yielded values", &types(&end.operands()), results)
}

/// Checks the op's domain, whose bounds are the operands from `first` on, and returns its dimensions.
pub fn listed_dims(op: Op, first: usize) -> Result<Vec<Dim>> {
    let dims = op.attr("dims").and_then(Attr::as_dims).unwrap_or_default();
    ensure!(op.operand_count() == first + 2 * dims.len(), op, "expected a start and a stop per dimension");
    match repeated(&dims) {
        Some(dim) => Err(op.error(format!("the domain lists {dim} twice"))),
        None => Ok(dims),
    }
}

/// Returns the first dimension that occurs twice.
pub fn repeated(dims: &[Dim]) -> Option<Dim> {
    dims.iter().enumerate().find(|&(axis, dim)| dims[..axis].contains(dim)).map(|(_, &dim)| dim)
}

/// Checks that `listed` has exactly the dimensions of `field`.
fn covers(op: Op, listed: &[Dim], field: Type) -> Result<()> {
    listed.iter().try_for_each(|&dim| has_dim(op, field, dim))?;
    match field.dims().into_iter().find(|dim| !listed.contains(dim)) {
        Some(dim) => Err(op.error(format!("the domain needs a range for {dim}"))),
        None => Ok(()),
    }
}

pub fn has_dim(op: Op, ty: Type, dim: Dim) -> Result<()> {
    ensure!(ty.dims().contains(&dim), op, "{ty} has no dimension {dim}");
    Ok(())
}

fn literal_or_operand(op: Op, has_operand: bool) -> Result<()> {
    ensure!(op.attr("literal").is_some() != has_operand, op, "expected either a literal or an operand");
    Ok(())
}

/// Checks that there is one index for each dimension of `memory`.
fn indexes(op: Op, memory: Value, indices: &[Value]) -> Result<()> {
    let rank = memory.ty().dims().len();
    ensure!(indices.len() == rank, op, "expected {rank} indices, not {}", indices.len());
    Ok(())
}

/// Checks that two lists of types are equal. `what` names the values in the error.
pub fn same(op: Op, what: &str, found: &[Type], expected: &[Type]) -> Result<()> {
    ensure!(found == expected, op, "{what} must be {}, not {}", list(expected), list(found));
    Ok(())
}

pub fn types(values: &[Value]) -> Vec<Type> {
    values.iter().map(|value| value.ty()).collect()
}

/// Checks the chains of a plan, whose tables are its operands from number `first_table` on, and returns their number.
fn chain_count(op: Op, first_table: usize) -> Result<usize> {
    let [slots, lengths] = ["slots", "lengths"].map(|name| op.attr(name).and_then(Attr::as_i64s).unwrap_or_default());
    let steps = lengths.iter().try_fold(0usize, |sum, &length| sum.checked_add(usize::try_from(length).ok()?));
    let is_complete = steps == Some(slots.len()) && op.operand_count() == first_table + slots.len();
    ensure!(is_complete, op, "expected a table and a slot per step");
    Ok(lengths.len())
}
