//! [`Compiled`] keeps a program's executables, one per variant of its arguments, and runs calls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use stencil_dialects::prelude::ops;
use stencil_runtime::executable::{run_unchecked, short_axes};
use stencil_runtime::{Arg, ArgError, Decomposition, Executable, RunOptions, RunReport, Variant, fork, ranks};

use crate::checked::Checker;
use crate::guarded::ArgumentAxis;
use crate::once_map::OnceMap;
use crate::ranks::{RankProgram, has_dim};
use crate::{Check, Diagnostic, Error, Options, Program, Result, Target, Tuned, artifact, cache, tune};

/// A program that can be called, from any thread. Dropping it frees its code.
#[derive(Debug)]
pub struct Compiled {
    program: Program,
    options: Options,
    variants: OnceMap<Variant, Result<Arc<Executable>>>,
    checker: Option<Checker>,
    /// For each set of axes that a call has found too short, the program with its conditional reads guarded along them,
    /// or `None` if guards cannot help.
    guarded: OnceMap<Vec<ArgumentAxis>, Result<Option<Arc<Compiled>>>>,
    has_guarded: AtomicBool,
    table_uses: OnceMap<usize, Result<TableUses>>,
    /// The program of one rank, for a decomposition into points and for one into blocks.
    rank_program: [OnceLock<Result<Box<RankProgram>>>; 2],
}

/// How a program reads through one of its tables.
#[derive(Clone, Copy, Debug)]
pub struct TableUses {
    /// Whether the program reduces over the neighbours in a row.
    pub is_reduced: bool,
    /// Whether the program reads the neighbour in one chosen slot.
    pub has_single_reads: bool,
}

impl Compiled {
    pub(crate) fn new(program: Program, options: Options) -> Self {
        Self { checker: Checker::new(&options), ..Self::unchecked(program, options) }
    }

    pub(crate) fn unchecked(program: Program, options: Options) -> Self {
        let (variants, guarded, has_guarded, table_uses, rank_program) = Default::default();
        Self { program, options, variants, checker: None, guarded, has_guarded, table_uses, rank_program }
    }

    /// Returns the program that was compiled.
    pub fn program(&self) -> &Program {
        &self.program
    }

    pub(crate) fn is_checked(&self) -> bool {
        self.checker.is_some()
    }

    /// Runs the program. If an argument is refused, nothing is written.
    pub fn call(&self, args: &[Arg], options: &RunOptions) -> Result<RunReport> {
        let source = || self.program.to_mlir(true).map_err(|error| error.to_string());
        let call = || match &self.checker {
            Some(checker) => checker.call(self, args, options),
            None => self.run(args, options),
        };
        stencil_capture::around(self.program.signature(), source, args, call).map_err(Error::Capture)?
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    /// Tells whether calls are checked or captured, for which the host reads their fields before or after them.
    pub(crate) fn is_observed(&self) -> bool {
        self.checker.is_some() || stencil_capture::is_requested()
    }

    /// Runs the program, without capturing or checking the call.
    pub(crate) fn run(&self, args: &[Arg], options: &RunOptions) -> Result<RunReport> {
        // SAFETY: Both `prepare` and `prepare_unguarded` check the arguments, and return the code for their variant.
        let run = |executable: Arc<Executable>| unsafe { run_unchecked(&executable, args, options) };
        // Nearly all calls have arguments that cover their reads. Trying the unguarded code first checks those only
        // once.
        if !self.has_guarded.load(Ordering::Relaxed) {
            match run(self.prepare_unguarded(args)?) {
                Err(stencil_runtime::Error::Argument { problem: ArgError::TooSmall { .. }, .. }) => {}
                outcome => return Ok(outcome?),
            }
        }
        Ok(run(self.prepare(args)?)?)
    }

    /// Returns the guarded form of the program that the extents of `args` need, or `None` if there is no better form.
    /// Only the reads that are conditional in `whole`, the program as written, count: a rank's program adds conditions
    /// of its own.
    fn guarded_for(&self, args: &[Arg], whole: &Program) -> Result<Option<Arc<Self>>> {
        let short = short_axes(&*self.prepare_unguarded(args)?, args);
        if short.is_empty() {
            return Ok(None);
        }
        let guard = || {
            let conditional = whole.conditional_axes()?;
            let axes = Vec::from_iter(short.iter().copied().filter(|axis| conditional.contains(axis)));
            let program = self.program.guarding(&axes)?;
            self.has_guarded.fetch_or(program.is_some(), Ordering::Relaxed);
            Ok(program.map(|program| Arc::new(Self::unchecked(program, self.options.clone()))))
        };
        let guarded = self.guarded.get_or_init(&short, guard).clone()?;
        // Guarding the reads of one argument can raise the extents that another needs.
        guarded.map(|guarded| Ok(guarded.guarded_for(args, whole)?.unwrap_or(guarded))).transpose()
    }

    fn prepare_as_part_of(&self, whole: &Program, args: &[Arg]) -> Result<Arc<Executable>> {
        self.guarded_for(args, whole)?.as_deref().unwrap_or(self).prepare_unguarded(args)
    }

    /// Like [`Compiled::prepare`], but never guards conditional reads.
    pub(crate) fn prepare_unguarded(&self, args: &[Arg]) -> Result<Arc<Executable>> {
        self.prepare_variant(&Variant::of(self.program.signature(), args)?)
    }

    /// Returns how the program uses the table that is its parameter `number`.
    pub(crate) fn table_uses(&self, number: usize) -> Result<TableUses> {
        let find = || {
            self.program.with_ir(|_, _, program| {
                let users = || program.params()[number].users();
                let is_single = |lookup: ops::Lookup| lookup.slot().def().and_then(ops::At::of).is_some();
                let is_reduced = ops::Reduce::among(users()).next().is_some();
                Ok(TableUses { is_reduced, has_single_reads: ops::Lookup::among(users()).any(is_single) })
            })
        };
        self.table_uses.get_or_init(&number, find).clone()
    }

    /// Returns the form of the program, guarded or not, that a call on `args` runs.
    pub(crate) fn program_for(&self, args: &[Arg]) -> Result<Program> {
        Ok(self.guarded_for(args, &self.program)?.as_deref().unwrap_or(self).program.clone())
    }

    /// Runs the program on all ranks together, each with its part of the fields and tables, and the same scalars. The
    /// call updates the halos that it reads, in inputs too. If one rank's arguments are refused, the call fails on all
    /// ranks, and nothing is written.
    pub fn call_on(&self, decomposition: &Decomposition, args: &[Arg], options: &RunOptions) -> Result<RunReport> {
        let own = self.within(decomposition).inspect_err(|error| ranks::refuse(decomposition, &error.to_string()))?;
        let is_gpu = self.options.target == Target::Gpu;
        ranks::call(decomposition, (&own.sharing, is_gpu), args, options, |args| {
            own.compiled.prepare_as_part_of(&self.program, args)
        })
    }

    /// Like [`Compiled::explain`], but for [`Compiled::call_on`], with a remark for each halo. One rank may call this
    /// alone.
    pub fn explain_on(&self, decomposition: &Decomposition, args: &[Arg]) -> Result<Vec<Diagnostic>> {
        let RankProgram { compiled, sharing, remarks, .. } = self.within(decomposition)?;
        let variant = ranks::variant(decomposition, sharing, compiled.program.signature(), args)?;
        Ok([remarks.clone(), artifact::explain(&compiled.program, &self.options, &variant)?].concat())
    }

    fn within(&self, decomposition: &Decomposition) -> Result<&RankProgram> {
        self.rank_program(has_dim(&self.program, |dim| ranks::has_block(decomposition, dim)))
    }

    pub(crate) fn rank_program(&self, has_blocks: bool) -> Result<&RankProgram> {
        if self.options.check != Check::Off {
            return Err(stencil_runtime::Error::Check("checked mode needs a single rank".to_owned()).into());
        }
        let make = || RankProgram::new(&self.program, &self.options, has_blocks).map(Box::new);
        fork::get_or_init(&self.rank_program[usize::from(has_blocks)], make).as_deref().map_err(Error::clone)
    }

    /// Like [`Compiled::call`], but takes each argument with its parameter's name, in any order.
    pub fn call_named(&self, named: &[(&str, Arg)], options: &RunOptions) -> Result<RunReport> {
        let params = &self.program.signature().params;
        let refuse = |name: &str, problem| stencil_runtime::Error::Argument { name: name.to_owned(), problem };
        let mut args = vec![None; params.len()];
        for (place, (name, arg)) in named.iter().enumerate() {
            // Most callers keep to the parameters' order.
            let number = (place..params.len()).chain(0..params.len()).find(|&number| params[number].name == *name);
            if args[number.ok_or_else(|| refuse(name, ArgError::Unknown))?].replace(arg).is_some() {
                return Err(refuse(name, ArgError::Repeated).into());
            }
        }
        if let Some(number) = args.iter().position(Option::is_none) {
            return Err(refuse(&params[number].name, ArgError::Missing).into());
        }
        let mut in_order = Vec::with_capacity(args.len());
        in_order.extend(args.into_iter().flatten().cloned());
        self.call(&in_order, options)
    }

    /// Returns the code for arguments with the layouts, aliasing and skip values of `args`, and compiles it the first
    /// time. If `args` lack positions that the program reads under a condition, the code guards those reads.
    pub fn prepare(&self, args: &[Arg]) -> Result<Arc<Executable>> {
        self.prepare_as_part_of(&self.program, args)
    }

    /// Searches for a faster schedule for arguments like `args`. `time` must run the code that it is given once, and
    /// return the seconds that took. It is called a few hundred times, and should restore what a run overwrites.
    pub fn tune<E: From<Error>>(
        &self,
        args: &[Arg],
        time: impl FnMut(&Executable) -> Result<f64, E>,
    ) -> Result<Tuned, E> {
        let variant = Variant::of(self.program.signature(), args).map_err(Error::from)?;
        tune::search(&self.program_for(args)?, &self.options, &variant, time)
    }

    /// Explains how the program is compiled for arguments like `args`, with a remark per choice and per kernel.
    pub fn explain(&self, args: &[Arg]) -> Result<Vec<Diagnostic>> {
        artifact::explain(&self.program_for(args)?, &self.options, &Variant::of(self.program.signature(), args)?)
    }

    /// Returns the code for `variant`, and compiles it or loads it from the cache the first time.
    pub(crate) fn prepare_variant(&self, variant: &Variant) -> Result<Arc<Executable>> {
        let build =
            || cache::load_or_build(&self.program, &self.options, variant)?.load(self.program.signature(), variant);
        self.variants.get_or_init(variant, || build().map(Arc::new)).clone()
    }
}
