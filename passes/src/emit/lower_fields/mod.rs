//! Turns a program into its host function, and fields and tables into addresses.
//!
//! ```text
//! stencil.program @p(%a: field, ...) {          llvm.func @stencil0_p(%args: ptr, %launch: ptr) {
//!   stencil.require %a [...]               =>     call @stencil_rt_require(%launch, ...)
//!   stencil.kernel {                              scf.if (call @stencil_rt_begin(%launch, %bytes)) != null {
//!     stencil.read %a[%c, %k]                       stencil.kernel { llvm.load %origin + %c * %stride + %k
//! ```
//!
//! `docs/runtime.md` has the calling convention. A tile's temporaries become one `llvm.alloca` in its kernel.

mod accesses;
mod barriers;
mod blocks;
mod plans;
mod shared_memory;
mod storage;
mod tabulate;
mod temporaries;

use rustc_hash::FxHashMap;
use stencil_dialects::prelude::*;

use self::blocks::BlockSize;
use self::shared_memory::OnChip;
use self::storage::{Arguments, Blocked, Storage};
use self::temporaries::Arena;
use crate::analysis::facts::ProgramFacts;
use crate::options::Options;
use crate::rewrite::low_level::LowLevel;
use crate::rewrite::simplify::erase_dead;

pub fn lower_fields(program: ops::Program, options: &Options) -> Result<()> {
    let (ctx, module, statements) =
        (program.ctx(), program.parent().expect("a program is in a module"), program.statements());
    if let Some(op) = statements.iter().find(|op| op.results().iter().any(|result| result.ty().is_temp())) {
        return Err(op.error("this is not in a kernel; run --stencil-lower-to-loops first"));
    }
    let kernels = Vec::from_iter(program.kernels());
    let swapped = Vec::from_iter(ops::Swap::among(statements).flat_map(|swap| swap.operands()));
    let symbol = &host_symbol(program, module);
    let builder = Builder::before(*program).new_block(&[ctx.pointer(0); 2]);
    let body = builder.block();
    let facts = ProgramFacts::new(program, options);
    let mut host = Host {
        module,
        symbol,
        launch: body.arg(1),
        block_size: (!facts.blocked_dims().is_empty()).then(|| BlockSize::of_call(builder, module, body.arg(1))),
        known_blocks: FxHashMap::default(),
        offset_indices: FxHashMap::default(),
        facts,
        storages: FxHashMap::default(),
        range: builder.alloca(ctx.int(64), builder.i64(2)),
        messages: 0,
        on_chip: FxHashMap::default(),
        split: program.split_dims().map(|(dims, _)| dims).unwrap_or_default(),
    };
    let mut arguments = Arguments::new(builder, body.arg(0));
    for param in program.params() {
        if param.ty().is_field() || param.ty().as_table().is_some() {
            let blocked = host.blocked_axis(param).map(|(axis, size)| {
                let asked = [host.launch, builder.i64(param.number() as i64)];
                let jump = builder.call_runtime(module, "block_jump", &asked, Some(ctx.int(64))).result(0);
                Blocked { axis, size, jump: builder.resize(jump, ctx.index()) }
            });
            host.storages.insert(param, Storage { blocked, ..arguments.memory(param, &host.facts) });
        } else {
            param.replace_uses(arguments.scalar(param.ty()));
        }
    }

    // The ops that need the workspace run only if the setup's checks have passed and the workspace was allocated.
    let ops = program.body().ops();
    let (setup, work) = ops.split_at(ops.iter().position(|op| op.needs_workspace()).unwrap_or(ops.len()));
    setup.iter().for_each(|&op| builder.adopt(op));
    let mut allocs = Vec::from_iter(ops::Alloc::among(setup.iter().copied()));
    host.plan_shared_memory(builder, &kernels, &mut allocs)?;
    let arena = Arena::plan(builder, &allocs, |field| host.blocked_axis(field));
    let workspace = builder.call_runtime(module, "begin", &[host.launch, arena.bytes], Some(ctx.pointer(0))).result(0);
    let address = builder.cast(LlvmOp::PtrToInt, workspace, ctx.int(64));
    builder.when(Some(builder.cmpi(IntPredicate::Ne, address, builder.i64(0))), |inner| {
        host.storages.extend(arena.place(workspace, |_| inner));
        work.iter().for_each(|&op| inner.adopt(op));
    });
    builder.op(LlvmOp::Return, &[], &[], &[]);
    let function = Builder::before(*program).function(symbol, &[ctx.pointer(0); 2], None, Some(body));
    function.set_listed_kernels(&[]);
    // The host function runs only once per call, so it is left unoptimised to save compile time.
    ["optimize_none", "no_inline"].into_iter().for_each(|name| function.set_attr(name, ctx.unit_attr()));

    setup.iter().for_each(|&op| host.plan(op));
    if let Some(&first) = work.first() {
        host.lower_work(work, &swapped, Builder::before(first));
    }
    body.descendants().into_iter().for_each(|op| host.lower_setup(op));
    erase_dead(body);
    program.erase();
    Ok(())
}

/// Returns a C identifier for a program's host function. It includes the function's number in the module, to be unique.
fn host_symbol(program: ops::Program, module: Op) -> String {
    let number = module.body().ops().into_iter().filter(|op| op.listed_kernels().is_some()).count();
    let name: String = program.symbol().chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    format!("stencil{number}_{name}")
}

/// The state of building one program's host function.
struct Host<'a> {
    module: Op,
    symbol: &'a str,
    /// The runtime's context for this call, which is passed back to the runtime's functions.
    launch: Value,
    facts: ProgramFacts<'a>,
    storages: FxHashMap<Value, Storage>,
    /// The size of the call's blocks, if any argument may have some.
    block_size: Option<BlockSize>,
    /// The block that each counter stays in, for the vector loops that stay in one.
    known_blocks: FxHashMap<Value, Value>,
    /// The indices along blocked axes that are no positions, but offsets in elements. Each comes with whether a
    /// vector's inactive lanes may read there too.
    offset_indices: FxHashMap<Value, bool>,
    /// Two words on the stack, in which the runtime returns the range of a table's entries.
    range: Value,
    /// The temporaries that each sweep kernel keeps in shared memory.
    on_chip: FxHashMap<Op, OnChip>,
    /// The number of string constants defined so far.
    messages: usize,
    /// The dimensions that are split among ranks. Halo exchanges name each by its index in this list.
    split: Vec<Dim>,
}

impl Host<'_> {
    /// Returns the number of a field's axis that may lie in blocks, and the size of those.
    fn blocked_axis(&self, field: Value) -> Option<(usize, BlockSize)> {
        let blocked = self.facts.blocked_dim(field)?;
        field.ty().dims().into_iter().position(|dim| dim == blocked).zip(self.block_size)
    }

    /// Lowers an op if it queries or checks the call's arguments.
    fn lower_setup(&mut self, op: Op) {
        let (builder, module) = (Builder::before(op), self.module);
        match op.view() {
            View::Bounds(bounds) => {
                let range = self.storages[&bounds.memory()].bounds.along(bounds.dim()).expect("it has the dimension");
                op.replace(&[range.start, range.stop]);
            }
            View::TableRange(range) => {
                let (table, rows) = (self.storages[&range.table()].handle.expect("it is a table"), range.rows());
                let slot = builder.i64(range.slot().unwrap_or(-1));
                builder.call_runtime(module, "table_range", &[table, rows.start, rows.stop, slot, self.range], None);
                op.replace(&[0, 1].map(|end| builder.load_number(builder.word(self.range, end), op.ctx().index())));
            }
            View::Require(require) => {
                let domain = require.domain().reordered(&require.memory().ty().dims());
                let param = builder.i64(require.memory().number() as i64);
                // An empty domain requires nothing, so its ranges are passed as empty. A branch for each argument would
                // take quadratic time to lower.
                let has_points = builder.all(domain.iter().map(|range| builder.less(range.start, range.stop)));
                for (axis, range) in domain.iter().enumerate() {
                    let stop = has_points.map_or(range.stop, |test| builder.select(test, range.stop, range.start));
                    let arguments = [self.launch, param, builder.i64(axis as i64), range.start, stop];
                    builder.call_runtime(module, "require", &arguments, None);
                }
                op.erase();
            }
            View::Check(check) => {
                let holds = builder.cast(Arith::ExtUI, check.condition(), op.ctx().int(64));
                builder.call_runtime(
                    module,
                    "check",
                    &[self.launch, holds, self.string(builder, &check.message())],
                    None,
                );
                op.erase();
            }
            _ => {}
        }
    }

    /// Defines a constant C string, and returns its address.
    fn string(&mut self, builder: Builder, text: &str) -> Value {
        let (ctx, symbol) = (builder.ctx(), format!("{}.message{}", self.symbol, self.messages));
        self.messages += 1;
        let (ty, value) = (ctx.int(8).llvm_array_of(text.len() + 1), ctx.string_attr(&format!("{text}\0")));
        Builder::at_start(self.module.body(), builder.loc()).private_constant(&symbol, ty, value);
        builder.address_of(&symbol)
    }
}
