//! Every pass, and the order in which they run.
//!
//! The compiler runs our passes directly, with options that were parsed once. `stencil-opt` and other users of MLIR's
//! pass manager find the same passes and pipelines by name.

use std::sync::Once;

use stencil_base::{Keyword, Target};
use stencil_dialects::ir::{Diagnostic, Module};
use stencil_dialects::pass::{self as registered, Pipeline};
use stencil_dialects::prelude::*;

use crate::analysis::estimate::{Estimate, estimate_stages};
use crate::options::Options;
use crate::prepare::flatten::require_inlined;
use crate::transform::distribute::{Distribution, place_exchanges};
use crate::transform::faults::{Watch, trace_faults};
use crate::{cpu, emit, fuse, gpu, loops, prepare, rewrite, schedule, transform};

/// One of our passes, or one of MLIR's as `--pass-pipeline` spells it.
enum Step {
    Ours(Pass),
    Upstream(String),
}

fn ours<const N: usize>(passes: [Pass; N]) -> [Step; N] {
    passes.map(Step::Ours)
}

fn upstream(pass: impl Into<String>) -> Step {
    Step::Upstream(pass.into())
}

/// Returns the first steps, which fold constants and leave a program that users could have written.
fn folding() -> Vec<Step> {
    // This canonicalization pattern would make loops carry positions, which our IR forbids. Clang and GCC spell its
    // name differently.
    let disabled = r#"{"(anonymous namespace)::WhileMoveIfDown","{anonymous}::WhileMoveIfDown"}"#;
    let mut steps = Vec::from(ours([Pass::InlineCalls, Pass::Legalize, Pass::Specialize]));
    // MLIR folds the conditions on static scalars, so that dead branches ask nothing of the arguments.
    steps.push(upstream(format!("canonicalize{{disable-patterns={disabled}}}")));
    steps
}

/// Returns the steps that come before a program is distributed among ranks.
fn preparation() -> Vec<Step> {
    folding().into_iter().chain(ours([Pass::Flatten])).collect()
}

/// Returns the steps that take a prepared program to the `llvm` dialect and to PTX.
fn lowering(options: &Options) -> Vec<Step> {
    use Pass::*;
    let mut steps = Vec::from(ours([
        ExpandReductions,
        // Guards come after reductions are expanded. Otherwise a check could copy a reduction across ranks, although
        // each rank decides alone whether it has that check.
        GuardReads,
        InferDomains,
        // Unrolling reductions before fusion lets fusion see each neighbour as a position of its own.
        LowerReductions,
        Fuse,
    ]));
    // With rollback allowed, this pass would record every op that it moves, for each block that it splits.
    let to_blocks = upstream("convert-scf-to-cf{allow-pattern-rollback=false}");
    if options.target == Target::Gpu {
        steps.extend(ours([JoinSweeps, Schedule, Layout, LowerToLoops, ComposeTables, Hoist, SkipUnchanged, Sink]));
        steps.extend(ours([PipelineReads, Prefetch, SplitInterior, Unroll, Pair]));
        steps.extend(ours([LowerFields, OutlineGpu, LowerMath, FlattenLocations]));
        let (chip, ptx) = (options.chip.keyword(), options.chip.ptx_version());
        steps.extend([
            to_blocks,
            Step::Ours(CutBlocks),
            upstream("gpu.module(convert-gpu-to-nvvm,reconcile-unrealized-casts)"),
            // This gives the PTX `.loc` lines, and no other debug data, which would change how it is assembled.
            upstream("ensure-debug-info-scope-on-llvm-func{emission-kind=DebugDirectivesOnly}"),
            upstream(format!("nvvm-attach-target{{chip={chip} features=+ptx{ptx}}}")),
            upstream("gpu-module-to-binary{format=isa}"),
        ]);
    } else {
        // `hoist` moves reads out of loops before `sink` puts them in branches, from which they could not be hoisted.
        steps.extend(ours([Schedule, TransposeScans, Layout, LowerToLoops, Hoist, SkipUnchanged, Sink]));
        // `stream` comes first, as streamed rows need no prefetch. `prefetch-columns` precedes `vectorize-transposes`,
        // as it follows the transposes to the fields that a tile was copied from.
        steps.extend(ours([Stream, PrefetchColumns, VectorizeTransposes, PrefetchRows, PrefetchGathers, PrefetchThin]));
        steps.extend(ours([ChooseLanes, LowerFields, Vectorize, OutlineCpu, LowerMath]));
        steps.extend([to_blocks, Step::Ours(CutBlocks), Step::Ours(LeaveKernels)]);
    }
    steps.extend([upstream("convert-to-llvm"), upstream("reconcile-unrealized-casts"), Step::Ours(EraseDims)]);
    steps
}

/// Defines the passes, each as `Variant = "name", "summary": scope |op, options| outcome;`. The scope is `each` for a
/// pass that runs on each program, and `whole` for one that runs on the module.
macro_rules! passes {
    ($($pass:ident = $name:literal, $summary:literal: $scope:ident |$op:pat_param, $options:pat_param| $run:expr;)*) => {
        #[derive(Clone, Copy)]
        enum Pass { $($pass),* }

        impl Pass {
            fn name(self) -> &'static str {
                match self { $(Self::$pass => concat!("stencil-", $name)),* }
            }

            /// Runs on a module. `options` gives the options of each of its programs, and those of the module itself.
            fn run(self, module: Op, options: OptionsOf) -> Result<()> {
                match self {
                    $(Self::$pass => $scope(module, options, |$op, $options| Outcome::into_result($run))),*
                }
            }
        }

        const REGISTERED_PASSES: &[registered::Pass] = &[$(registered::Pass {
            name: concat!("stencil-", $name),
            summary: $summary,
            run: |module, text| {
                let options = text.parse().map_err(|problem: String| module.error(problem))?;
                Pass::$pass.run(module, OptionsOf::Outside(&options))
            },
        }),*];
    };
}

passes! {
    InlineCalls = "inline-calls", "Replace each call by the statements of its program":
        each |program, _| transform::calls::inline_calls(program);
    TraceFaults = "trace-faults", "Report reads at invalid positions whose values are stored":
        each |program, _| require_inlined(program).and_then(|()| trace_faults(program, Watch::Reads)).map(drop);
    Legalize = "legalize", "Make scalar ops total, and hide inexact ones from upstream folders":
        each |program, _| prepare::legalize::legalize(program);
    Specialize = "specialize", "Make static scalars constants, and give each table the type that its contents allow":
        each |program, _| prepare::specialize::specialize(program);
    Simplify = "simplify", "Merge equal ops, decide conditions from domains, and erase dead ops":
        each |program, _| rewrite::simplify::simplify(program);
    Flatten = "flatten", "Keep what loops carry, and the scalars that depend on fields, in memory":
        each |program, _| require_inlined(program).map(|()| prepare::flatten::flatten(program));
    PlaceExchanges = "place-exchanges", "Keep a rank to its own points, and refresh the halos that it reads":
        each |program, options| require_inlined(program).and_then(|()| place_exchanges(program, options)).map(drop);
    ExpandReductions = "expand-reductions", "Write reductions over domains as applies with loops":
        each |program, options| transform::reductions::expand_reductions(program, options);
    GuardReads = "guard-reads", "Let conditional reads lie outside their arguments, unless their values are stored":
        each |program, options| transform::guard::guard_reads(program, options);
    InferDomains = "infer-domains", "Find where each temp is needed, and what that asks of the arguments":
        each |program, _| prepare::infer_domains::infer_domains(program);
    LowerReductions = "lower-reductions", "Unroll neighbour reductions into gathers":
        each |program, options| prepare::lower_reductions::lower_reductions(program, options);
    Fuse = "fuse", "Inline or materialize each producer, and merge siblings into stages":
        each |program, options| fuse::fuse(program, options);
    JoinSweeps = "join-sweeps", "Put a GPU's scans in one kernel with the stages around them, to meet on the chip":
        each |program, options| gpu::sweeps::join_sweeps(program, options);
    Schedule = "schedule", "Choose loop orders and tiles":
        each |program, options| schedule::schedule(program, options);
    TransposeScans = "transpose-scans", "Give scans along the contiguous dimension transposed operands":
        each |program, options| schedule::transpose_scans::transpose_scans(program, options);
    Layout = "layout", "Choose the strides of temporaries, shrink them to tiles and share their buffers":
        each |program, options| schedule::layout::lay_out(program, options);
    LowerToLoops = "lower-to-loops", "Turn stages into loop nests in kernels":
        each |program, options| loops::lower::lower_to_loops(program, options);
    ComposeTables = "compose-tables", "Read a point only once where a chain of tables leads back to it":
        each |program, options| gpu::compose_tables::compose_tables(program, options);
    Hoist = "hoist", "Move level-independent reads and arithmetic out of loops":
        each |program, options| loops::hoist::hoist(program, options);
    SkipUnchanged = "skip-unchanged", "Leave a field alone where its old value would be written back":
        each |program, options| loops::skip_unchanged::skip_unchanged(program, options);
    Sink = "sink", "Compute costly values only where they are chosen":
        each |program, options| loops::sink::sink(program, options);
    Prefetch = "prefetch", "Have a GPU's threads ask for their next levels ahead of time":
        each |program, options| gpu::prefetch::prefetch(program, options);
    PipelineReads = "pipeline-reads", "Have a GPU's scans read each level's operands one iteration early":
        each |program, options| gpu::pipeline_reads::pipeline_reads(program, options);
    SplitInterior = "split-interior", "Give loops that are to be unrolled an interior without boundary conditions":
        each |program, _| gpu::split_interior::split_interior(program);
    Unroll = "unroll", "Unroll interior loops, reads before writes":
        each |program, _| gpu::unroll::unroll(program);
    Pair = "pair", "Have a GPU's threads move the elements of two columns together":
        each |program, options| gpu::pair::pair(program, options);
    Stream = "stream", "Write whole cache lines of large outputs past a CPU's caches":
        each |program, options| cpu::stream::stream(program, options);
    PrefetchColumns = "prefetch-columns", "Have a program's own loops over levels fetch later columns":
        each |program, options| cpu::prefetch_columns::prefetch_columns(program, options);
    VectorizeTransposes = "vectorize-transposes", "Transpose tiles in squares of vectors":
        each |program, options| cpu::transposes::vectorize_transposes(program, options);
    PrefetchRows = "prefetch-rows", "Have vector loops fetch the rows that they will read next":
        each |program, options| cpu::prefetch_rows::prefetch_rows(program, options);
    PrefetchGathers = "prefetch-gathers", "Have vector loops across a mesh fetch the lines that they will gather from":
        each |program, options| cpu::prefetch_gathers::prefetch_gathers(program, options);
    PrefetchThin = "prefetch-thin", "Have loops over a level or two of each column fetch later columns":
        each |program, options| cpu::prefetch_thin::prefetch_thin(program, options);
    ChooseLanes = "choose-lanes", "Choose how many lanes each vector loop has, and whether it always uses masks":
        each |program, options| cpu::choose_lanes::choose_lanes(program, options);
    LowerFields = "lower-fields", "Turn programs into host functions, and fields into addresses":
        each |program, options| emit::lower_fields::lower_fields(program, options);
    Vectorize = "vectorize", "Run vector loops in their lanes":
        whole |module, _| cpu::vectorize::vectorize(module);
    OutlineCpu = "outline-cpu", "Make kernels functions for the runtime's threads":
        whole |module, _| emit::outline::cpu::outline(module);
    OutlineGpu = "outline-gpu", "Make kernels GPU functions":
        whole |module, _| emit::outline::gpu::outline(module);
    LowerMath = "lower-math", "Turn stencil.math into arithmetic":
        whole |module, options| emit::math::lower_math(module, options);
    CutBlocks = "cut-blocks", "Cut the long blocks of host functions into short ones":
        whole |module, _| emit::cut_blocks::cut_blocks(module);
    LeaveKernels = "leave-kernels", "Have a CPU's kernels return when they are interrupted":
        whole |module, _| emit::interrupt::leave_kernels(module);
    FlattenLocations = "flatten-locations", "Give each op one source position, for the PTX":
        whole |module, _| emit::locations::flatten_locations(module);
    EraseDims = "erase-dims", "Erase the declarations of dimensions":
        whole |module, _| ops::DimDecl::among(module.body().ops()).for_each(|dim| dim.erase());
}

/// The options that a pass is run with.
#[derive(Clone, Copy)]
enum OptionsOf<'a> {
    /// The options came from outside, and each program's own `schedule` is still to be added.
    Outside(&'a Options),
    /// The module has one program, whose `schedule` the options include.
    Program(&'a Options),
}

/// Runs a pass on each program of a module, with that program's options.
fn each(module: Op, options: OptionsOf, pass: fn(ops::Program, &Options) -> Result<()>) -> Result<()> {
    ops::Program::all_in(module).into_iter().try_for_each(|program| match options {
        OptionsOf::Outside(options) => pass(program, &*options.for_program(program)?),
        OptionsOf::Program(options) => pass(program, options),
    })
}

/// Runs a pass once on the whole module.
fn whole(module: Op, options: OptionsOf, pass: fn(Op, &Options) -> Result<()>) -> Result<()> {
    let (OptionsOf::Outside(options) | OptionsOf::Program(options)) = options;
    pass(module, options)
}

/// Converts a pass's return value to a `Result`, as passes that cannot fail return `()`.
trait Outcome {
    fn into_result(self) -> Result<()>;
}

impl Outcome for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl Outcome for Result<()> {
    fn into_result(self) -> Result<()> {
        self
    }
}

/// Whether the verifier runs after every pass that has changed the IR. It does in debug builds, which all tests use.
const VERIFIES_EACH_PASS: bool = cfg!(debug_assertions);

/// Runs steps on a module of one program, and returns that program's options.
fn run(module: &Module, steps: Vec<Step>, outside: &Options) -> Result<Options, Vec<Diagnostic>> {
    register();
    let options = module.run(false, |module| Ok(outside.for_program(only_program(module))?.into_owned()))?;
    for step in steps {
        match step {
            Step::Ours(pass) => {
                module.run(VERIFIES_EACH_PASS, |module| pass.run(module, OptionsOf::Program(&options)))?
            }
            Step::Upstream(pass) => module.run_passes(&pass, VERIFIES_EACH_PASS)?,
        }
    }
    Ok(options)
}

fn only_program(module: Op) -> ops::Program {
    let [program] = ops::Program::all_in(module)[..] else { panic!("the compiler takes a module of one program") };
    program
}

/// Loads MLIR's dialects that the last passes emit. MLIR's pass manager does this for registered passes.
fn load_dialects(module: &Module, options: &Options) {
    let ctx = module.op().ctx();
    ["llvm", if options.target == Target::Gpu { "gpu" } else { "vector" }]
        .into_iter()
        .for_each(|name| ctx.load_dialect(name));
}

/// Takes a module of one program to the `llvm` dialect and to PTX.
pub fn lower(module: &Module, options: &Options) -> Result<(), Vec<Diagnostic>> {
    load_dialects(module, options);
    run(module, preparation().into_iter().chain(lowering(options)).collect(), options).map(drop)
}

/// Lowers a rank's program as [`lower`] does. [`distribute`] has prepared it already, but before its arguments were
/// known, so it is specialized again.
pub fn lower_rank(module: &Module, options: &Options) -> Result<(), Vec<Diagnostic>> {
    load_dialects(module, options);
    run(module, ours([Pass::Specialize]).into_iter().chain(lowering(options)).collect(), options).map(drop)
}

/// Folds the static scalars of a module's one program, and leaves a program that users could have written.
pub fn fold(module: &Module) -> Result<(), Vec<Diagnostic>> {
    run(module, folding(), &Options::default()).map(drop)
}

/// Fuses a module's one program, and estimates the cost of a call. The program must have no loops and no reductions
/// over domains. `positions` gives the range that the arguments have along a dimension, by its name.
pub fn estimate(
    module: &Module,
    options: &Options,
    positions: &dyn Fn(&str) -> std::ops::Range<i64>,
) -> Result<Estimate, Vec<Diagnostic>> {
    use Pass::*;
    let options =
        run(module, ours([Legalize, Specialize, GuardReads, InferDomains, LowerReductions, Fuse]).into(), options)?;
    module.run(false, |module| estimate_stages(only_program(module), &options, positions))
}

/// Rewrites a module's only program into the program of one rank. The result is valid for any arguments.
pub fn distribute(module: &Module, options: &Options) -> Result<Distribution, Vec<Diagnostic>> {
    // A rank's tables hold -1 for the neighbours that it does not have.
    for param in only_program(module.op()).params() {
        param.ty().as_table().into_iter().for_each(|table| param.set_type(TableType { skip: true, ..table }.ty()));
    }
    let options = run(module, preparation(), options)?;
    module.run(VERIFIES_EACH_PASS, |module| place_exchanges(only_program(module), &options))
}

const PIPELINES: &[Pipeline] = &[
    Pipeline {
        name: "stencil-cpu-pipeline",
        summary: "Lower programs to the llvm dialect, for a CPU",
        expand: |options| spell_pipeline(&format!("{options} target=cpu")),
    },
    Pipeline {
        name: "stencil-gpu-pipeline",
        summary: "Lower programs to PTX and a host function",
        expand: |options| spell_pipeline(&format!("{options} target=gpu")),
    },
];

/// Writes the whole pipeline as `--pass-pipeline` takes it.
fn spell_pipeline(options: &str) -> Result<String, String> {
    let spell = |step| match step {
        Step::Ours(pass) => format!("{}{{{options}}}", pass.name()),
        Step::Upstream(pass) => pass,
    };
    Ok(Vec::from_iter(preparation().into_iter().chain(lowering(&options.parse()?)).map(spell)).join(","))
}

/// Makes the passes and pipelines known to MLIR by name.
pub fn register() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| registered::register(REGISTERED_PASSES, PIPELINES));
}

/// Returns the names of all passes and pipelines.
pub fn names() -> impl Iterator<Item = &'static str> {
    REGISTERED_PASSES.iter().map(|pass| pass.name).chain(PIPELINES.iter().map(|pipeline| pipeline.name))
}
