//! Verifies which ops and types appear where in a program, before it is lowered to loops.

use rustc_hash::{FxHashMap, FxHashSet};

use super::shape::repeated;
use super::solvers::KernelScalars;
use super::{ensure, half_levels};
use crate::prelude::*;

/// The deepest nesting of regions, which is limited because passes recurse into them.
const MAX_NESTING: usize = 200;
/// The most slots that a table may have, which is limited because passes unroll loops over slots.
const MAX_TABLE_WIDTH: i64 = 1024;

/// Checks the types of a program's parameters, and the options that it sets for itself.
pub fn verify_signature(program: ops::Program) -> Result<()> {
    let mut checker = Checker::new(program);
    program.params().into_iter().try_for_each(|param| checker.check_type(param.ty(), param.loc()))?;
    check_user_schedule(*program)
}

pub fn verify(program: ops::Program) -> Result<()> {
    Checker::new(program).check_block(program.body(), 0)?;
    super::calls::verify(program)?;
    super::solvers::verify_exchanges(program)
}

/// Checks an op's `schedule` and `placement`. Any statement may have them, and a pass moves them to the stage that
/// computes it.
fn check_user_schedule(op: Op) -> Result<()> {
    let is_text = op.attr("schedule").is_none_or(|attr| attr.as_string().is_some());
    ensure!(is_text, op, "a `schedule` is a string of key=value options");
    let is_known = |attr: Attr| attr.as_string().is_some_and(|word| ops::Placement::from_keyword(&word).is_ok());
    ensure!(op.attr("placement").is_none_or(is_known), op, r#"a placement is "inline", "tile" or "materialize""#);
    Ok(())
}

struct Checker {
    top: Block,
    kinds: FxHashMap<Dim, DimKind>,
    half_levels: Vec<(Dim, Dim)>,
    checked_types: FxHashSet<Type>,
    checked_flags: FxHashSet<Attr>,
    kernel_scalars: KernelScalars,
}

impl Checker {
    fn new(program: ops::Program) -> Self {
        let (kinds, half_levels) = (program.declared_dims().into_iter().collect(), program.half_levels());
        let (checked_types, checked_flags, kernel_scalars) = Default::default();
        Self { top: program.body(), kinds, half_levels, checked_types, checked_flags, kernel_scalars }
    }

    fn check_block(&mut self, block: Block, depth: usize) -> Result<()> {
        let is_top_level = self.holds_statements(block);
        for op in block.ops() {
            ensure!(depth <= MAX_NESTING, op, "regions may be nested at most {MAX_NESTING} deep");
            self.check_op(op, is_top_level)?;
            let gives_a_temp = is_top_level && op.result_types().iter().any(|ty| ty.is_temp());
            if gives_a_temp || matches!(op.kind(), OpKind::Store | OpKind::DomainReduce | OpKind::Loop) {
                check_user_schedule(op)?;
            }
            self.kernel_scalars.visit(op, is_top_level)?;
            op.result_types().into_iter().try_for_each(|ty| self.check_type(ty, op.loc()))?;
            op.blocks().try_for_each(|inner| self.check_block(inner, depth + 1))?;
        }
        Ok(())
    }

    fn holds_statements(&self, block: Block) -> bool {
        block == self.top || block.parent().is_some_and(|op| matches!(op.kind(), OpKind::Loop | OpKind::Repeat))
    }

    fn check_op(&mut self, op: Op, is_top_level: bool) -> Result<()> {
        use View::*;
        let view = op.view();
        match view {
            Check(_) | Repeat(_) | Swap(_) | Share(_) | Exchange(_) | Wait(_) | Report(_) if is_top_level => {
                ensure!(op.is_statement(), op, "`{}` cannot be inside a `stencil.loop`", op.name());
            }
            DomainReduce(_) | Loop(_) | Repeat(_) | Swap(_) | Share(_) | Exchange(_) | Wait(_) | Report(_) => {
                ensure!(is_top_level, op, "`{}` must be at the top level of its program", op.name());
            }
            Bounds(_) | Load(_) | Store(_) | Apply(_) | Scan(_) | Piecewise(_) | Require(_) | Check(_) | Alloc(_)
            | Kernel(_) | TableRange(_) | Order(_) | Halo(_) | Lines(_) | Column(_) | Call(_) => {
                ensure!(is_top_level, op, "`{}` must be at the top level of its program", op.name());
            }
            Access(_) | Shift(_) | At(_) | Index(_) | Valid(_) | Lookup(_) | Reduce(_) | If(_) | For(_) | While(_)
            | Array(_) | Get(_) | Set(_) => {
                ensure!(!is_top_level, op, "`{}` must be inside an apply, a scan or a column", op.name());
            }
            Yield(_) | ReduceYield(_) | Math(_) | Select(_) => {}
            FieldRead(_) | Entry(_) | Write(_) | ReadPair(_) | WritePair(_) | Prefetch(_) | Address(_)
            | HasPairs(_) | Stride(_) | OutgrowsCache(_) | WholeVector(_) | VectorOrigin(_) | Leave(_) => {
                return Err(op.error(format!("`{}` is made by passes, and belongs in a kernel", op.name())));
            }
            ScfYield(_) | ScfCondition(_) => {}
            Arith(_) | Function(_) => self.check_flags(op)?,
            DimDecl(_) | Program(_) | Module(_) | Llvm(_) | Vector(_) | Gpu(_) | Foreign => {
                return Err(op.error(format!("`{}` is not supported in a stencil program", op.name())));
            }
        }
        match view {
            Shift(shift) => {
                half_levels::verify_shift(shift, &self.half_levels)?;
                self.check_uniform(op, "the offset", shift.offset())
            }
            Array(array) => {
                let varies = |end: &Value| !self.holds_statements(end.block()) && end.constant().is_none();
                let is_uniform = !array.ranges().bounds().iter().any(varies);
                ensure!(is_uniform, op, "an array's bounds must be constants or top-level values");
                Ok(())
            }
            While(repeat) => {
                let other = repeat.test().args().into_iter().map(Value::ty).find(|&ty| !is_number(ty));
                other.map_or_else(
                    || check_gives_numbers(op),
                    |ty| Err(op.error(format!("`scf.while` can carry only numbers, not {ty}"))),
                )
            }
            At(at) => match at.range() {
                Some(Range { start, stop, .. }) => [start, stop]
                    .into_iter()
                    .try_for_each(|end| self.check_uniform(op, "the range", Offset::Dynamic(end))),
                None => self.check_uniform(op, "without a range, the index", at.index()),
            },
            For(repeat) => check_loop(repeat).and_then(|()| check_gives_numbers(op)),
            Select(_) if is_top_level && op.result(0).ty().is_temp() => Ok(()),
            Select(_) | If(_) | Reduce(_) => check_gives_numbers(op),
            _ => Ok(()),
        }
    }

    /// Refuses flags, such as `fastmath`, that would loosen the meaning of an arithmetic op.
    fn check_flags(&mut self, op: Op) -> Result<()> {
        for key in ["fastmath", "overflowFlags", "isExact", "roundingmode"] {
            if let Some(flags) = op.attr(key).filter(|&flags| self.checked_flags.insert(flags)) {
                let is_empty = flags.to_string().ends_with("<none>");
                ensure!(is_empty, op, "`{}` may not have `{key}`: every op has one exact meaning", op.name());
            }
        }
        Ok(())
    }

    /// Checks that `offset` has the same value at every point.
    fn check_uniform(&self, op: Op, what: &str, offset: Offset) -> Result<()> {
        let varies = matches!(offset, Offset::Dynamic(value) if !self.holds_statements(value.block()) && value.constant().is_none());
        ensure!(
            !varies,
            op,
            "{what} must be a constant or a top-level value; `stencil.at` with a range takes any index"
        );
        Ok(())
    }

    fn check_type(&mut self, ty: Type, loc: Loc) -> Result<()> {
        if !self.checked_types.insert(ty) {
            return Ok(());
        }
        let kind_of = |dim: Dim| {
            let undeclared = || loc.error(format!("dimension {dim} is not declared; add `stencil.dim {dim} KIND`"));
            self.kinds.get(&dim).copied().ok_or_else(undeclared)
        };
        match ty.kind() {
            TypeKind::Field { dims, element } | TypeKind::Temp { dims, element } => {
                dims.iter().try_for_each(|&dim| kind_of(dim).map(drop))?;
                if let Some(dim) = repeated(&dims) {
                    return Err(loc.error(format!("{ty} has {dim} twice")));
                }
                let is_element = is_number(element) && !element.is_index();
                ensure!(is_element, loc, "elements are i1, i8, i16, i32, i64, f32 or f64, not {element}");
            }
            TypeKind::Position(dim) => kind_of(dim).map(drop)?,
            TypeKind::Table(TableType { source, local, target, width, .. }) => {
                let (horizontal, slots) = (DimKind::Horizontal, DimKind::Local);
                for (role, dim, kind) in
                    [("rows", source, horizontal), ("slots", local, slots), ("entries", target, horizontal)]
                {
                    let (found, expected) = (kind_of(dim)?.keyword(), kind.keyword());
                    ensure!(
                        found == expected,
                        loc,
                        "a table's {role} need a {expected} dimension, but {dim} is {found}"
                    );
                }
                ensure!(
                    (1..=MAX_TABLE_WIDTH).contains(&width),
                    loc,
                    "a table has 1 to {MAX_TABLE_WIDTH} slots, not {width}"
                );
            }
            _ => ensure!(is_number(ty), loc, "scalars are i1, i8, i16, i32, i64, index, f32 or f64, not {ty}"),
        }
        Ok(())
    }
}

fn is_number(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Int(1 | 8 | 16 | 32 | 64) | TypeKind::Index | TypeKind::F32 | TypeKind::F64)
}

fn check_gives_numbers(op: Op) -> Result<()> {
    let is_ours = |ty: &Type| {
        use TypeKind::*;
        matches!(ty.kind(), Field { .. } | Temp { .. } | Position(_) | Table(_))
    };
    match op.result_types().into_iter().find(is_ours) {
        Some(ty) => Err(op.error(format!("`{}` can give only numbers here, not {ty}", op.name()))),
        None => Ok(()),
    }
}

fn check_loop(repeat: ops::For) -> Result<()> {
    let is_signed_index = repeat.counter().ty().is_index() && repeat.attr("unsignedCmp").is_none();
    ensure!(is_signed_index, repeat, "a loop's counter must be a signed `index`");
    ensure!(
        repeat.step().constant_int().is_some_and(|step| step > 0),
        repeat,
        "a loop's step must be a positive constant"
    );
    Ok(())
}
