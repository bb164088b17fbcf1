//! Compiles one variant of a program to machine code, and loads that code.

use rustc_hash::FxHashSet;
use stencil_base::Keyword;
use stencil_dialects::ir::Module;
use stencil_dialects::prelude::ops;
use stencil_passes::Lowered;
use stencil_runtime::executable::from_entry;
use stencil_runtime::{Executable, KernelInfo, Signature, Variant};

use crate::error::Source;
use crate::{Diagnostic, Error, Fusion, Options, Program, Result, Target, jit};

/// All that is needed to run a variant. It holds no addresses, so another process can load it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Artifact {
    /// The contents of an object file.
    pub object: Vec<u8>,
    /// The symbol of the host function.
    pub entry: String,
    pub kernels: Vec<KernelInfo>,
    pub ptx: Option<String>,
}

impl Artifact {
    pub fn build(program: &Program, options: &Options, variant: &Variant) -> Result<Self> {
        Self::build_for(jit::host(), None, program, options, variant)
    }

    /// Compiles for the CPU `host`. With a `symbol`, the host function has that name, so that several can be linked
    /// together.
    pub fn build_for(
        host: &jit::Host,
        symbol: Option<&str>,
        program: &Program,
        options: &Options,
        variant: &Variant,
    ) -> Result<Self> {
        program.with_ir(|_, module, op| {
            annotate(op, variant)?;
            lower(program, module, &pass_options(options, host))?;
            let Lowered { entry, kernels, ptx } = Lowered::take_from(module.op()).map_err(Error::Codegen)?;
            let kernels = kernels.into_iter().map(|(name, description)| KernelInfo { name, description }).collect();
            let symbol = symbol.unwrap_or(&entry);
            Ok(Self { object: jit::object_file(module, host, &entry, symbol)?, entry: symbol.to_owned(), kernels, ptx })
        })
    }

    pub fn load(self, signature: &Signature, variant: &Variant) -> Result<Executable> {
        let (code, entry) = jit::Loaded::new(&self.object, &self.entry)?;
        // SAFETY: The passes emitted `entry` for this signature, by the runtime's calling convention, and `code` owns
        // it. The executable is restricted to the variant that it was compiled for.
        Ok(unsafe {
            from_entry(signature.clone(), Some(variant.clone()), entry, self.kernels, self.ptx, Box::new(code))
        })
    }
}

/// Runs the passes, and returns their remarks on the choices that they made.
pub(crate) fn explain(program: &Program, options: &Options, variant: &Variant) -> Result<Vec<Diagnostic>> {
    program.with_ir(|context, module, op| {
        annotate(op, variant)?;
        lower(program, module, &format!("{} explain=true", pass_options(options, jit::host())))?;
        // Passes copy ops, and then make the same choice for each copy.
        let (mut remarks, mut seen) = (program.source().quote(context.take_diagnostics()), FxHashSet::default());
        remarks.retain(|remark| seen.insert(remark.to_string()));
        Ok(remarks)
    })
}

/// Fuses the program in a module, and returns what the cost model expects of a call.
pub(crate) fn estimate(
    module: &Module,
    options: &Options,
    variant: &Variant,
    positions: &dyn Fn(&str) -> std::ops::Range<i64>,
) -> Result<stencil_passes::Estimate> {
    annotate(ops::Program::all_in(module.op())[0], variant)?;
    let options = pass_options(options, jit::host()).parse().map_err(Error::Codegen)?;
    stencil_passes::estimate(module, &options, positions).map_err(|diagnostics| Source::default().error(diagnostics))
}

fn lower(program: &Program, module: &Module, options: &str) -> Result<()> {
    let lower = if program.is_rank_program() { stencil_passes::lower_rank } else { stencil_passes::lower };
    lower(module, &options.parse().map_err(Error::Codegen)?).map_err(|diagnostics| program.source().error(diagnostics))
}

fn pass_options(options: &Options, host: &jit::Host) -> String {
    let target = match options.target {
        Target::Gpu => "target=gpu".to_owned(),
        _ => format!("target=cpu {}", host.vector_options()),
    };
    let fusion = match options.fusion {
        // Passing no option lets the program's own `schedule` attribute decide.
        Fusion::Auto => String::new(),
        fusion => format!("fusion={}", fusion.keyword()),
    };
    format!("{target} {fusion} {}", options.pass_options)
}

pub(crate) fn annotate(program: ops::Program, variant: &Variant) -> Result<()> {
    let (expected, found) = (program.params().len(), variant.params.len());
    if expected != found {
        let program = program.symbol();
        return Err(stencil_runtime::Error::ArgumentCount { program, expected, found }.into());
    }
    let shared = variant.params.iter().enumerate().find(|(number, facts)| facts.storage != *number);
    if let Some((number, facts)) = shared.filter(|_| program.is_unaliased()) {
        let [first, second] = [facts.storage, number].map(|number| program.param_name(number));
        let problem = format!("`{first}` and `{second}` share memory, which `{}` does not allow", program.symbol());
        return Err(stencil_runtime::Error::Check(problem).into());
    }
    program.set_facts(&variant.params);
    Ok(())
}
