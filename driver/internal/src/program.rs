//! [`Program`] holds a verified program as bytecode, so that it needs no MLIR context.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use stencil_dialects::ir::{self, Context, Module};
use stencil_dialects::prelude::{Attr, OpKind, Type, TypeKind, ops};
use stencil_runtime::{DType, Param, ParamKind, Scalar, Signature, fork};

use crate::error::Source;
use crate::interpreter::dump;
use crate::{Compiled, DimKind, Options, Result};

/// The `default` attribute of a scalar parameter.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum DefaultValue {
    /// A bool.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A float.
    Float(f64),
    /// A size or a zone of the grid, such as `"levels"`.
    Named(String),
}

macro_rules! defaults {
    ($($rust:ty => $variant:ident),*) => {$(
        impl From<$rust> for DefaultValue {
            fn from(value: $rust) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

defaults!(bool => Bool, i64 => Int, f64 => Float, &str => Named);

/// A verified `stencil.program`. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Program(Arc<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    /// The bytecode of a module that holds this program, with its calls inlined, and no other.
    bytecode: Vec<u8>,
    /// If the program has calls, the bytecode of a module that holds it as it was written, with its callees.
    with_calls: Option<Vec<u8>>,
    source: Source,
    signature: Signature,
    defaults: BTreeMap<String, DefaultValue>,
    dims: BTreeMap<String, DimKind>,
    /// A map from each dimension of half levels to the dimension of its full levels.
    full_levels: BTreeMap<String, String>,
    /// Whether the passes have turned this into the program of one rank. Such a program is trusted, so no source text
    /// can set this flag.
    is_rank_program: bool,
}

impl Program {
    /// Parses and verifies MLIR text or bytecode that holds one program, and perhaps others that it calls. Errors name `file`.
    pub fn parse(source: impl AsRef<[u8]>, file: &str) -> Result<Self> {
        Self::parse_from(source.as_ref(), file, None)
    }

    /// Like [`Program::parse`], but picks the program called `name` from a source that may hold several.
    pub fn parse_named(source: impl AsRef<[u8]>, file: &str, name: &str) -> Result<Self> {
        Self::parse_from(source.as_ref(), file, Some(name))
    }

    fn parse_from(bytes: &[u8], file: &str, name: Option<&str>) -> Result<Self> {
        // Some editors start a file with a byte order mark.
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let text = if ir::is_bytecode(bytes) { String::new() } else { String::from_utf8_lossy(bytes).into_owned() };
        let source = Source::new(file, &text);
        let _hold = fork::hold();
        with_large_stack(|| {
            let context = Context::new();
            let module = context.parse(bytes, file).map_err(|diagnostics| source.error(diagnostics))?;
            dump::label_temps(module.op(), file, &text);
            Self::of_module(&module, name, source)
        })
    }

    /// Extracts the program called `name`, or the only one that no other calls, from a verified module.
    pub(crate) fn of_module(module: &Module, name: Option<&str>, source: Source) -> Result<Self> {
        let program = choose(module, name, &source.file).map_err(|diagnostic| source.error(vec![diagnostic]))?;
        keep_only(module, &with_callees(program));
        let with_calls = (!program.calls().is_empty()).then(|| module.to_bytecode());
        if with_calls.is_some() {
            stencil_passes::inline_calls(program);
            keep_only(module, &FxHashSet::from_iter([program]));
            // Some rules, such as those on where a bound may come from, can be broken across a call.
            module.verify().map_err(|diagnostics| source.error(diagnostics))?;
        }
        let signature = signature(program).map_err(|error| source.error(vec![error.into()]))?;
        let defaults = (0..signature.params.len()).filter_map(|number| {
            Some((program.param_name(number), default_value(program.param_attr(number, "default")?)?))
        });
        let dims = program.declared_dims().into_iter().map(|(dim, kind)| (dim.name(), kind));
        let (defaults, dims) = (defaults.collect(), dims.collect());
        let pairs = program.half_levels().into_iter();
        let full_levels = pairs.map(|(half, full)| (half.name(), full.name())).collect();
        let bytecode = module.to_bytecode();
        let is_rank_program = false;
        let parts = Parts { bytecode, with_calls, source, signature, defaults, dims, full_levels, is_rank_program };
        Ok(Self(Arc::new(parts)))
    }

    /// Marks this as the program of one rank. `params` replace its first parameters, which are those that the caller
    /// passes.
    pub(crate) fn into_rank_program(self, params: &[Param]) -> Self {
        let mut parts = Parts { is_rank_program: true, ..Arc::unwrap_or_clone(self.0) };
        parts.signature.params[..params.len()].clone_from_slice(params);
        Self(Arc::new(parts))
    }

    pub(crate) fn is_rank_program(&self) -> bool {
        self.0.is_rank_program
    }

    /// Returns the program's name and parameters.
    pub fn signature(&self) -> &Signature {
        &self.0.signature
    }

    /// Returns the defaults that scalar parameters have, by name.
    pub fn defaults(&self) -> &BTreeMap<String, DefaultValue> {
        &self.0.defaults
    }

    /// Returns the kind of each declared dimension, by name.
    pub fn dims(&self) -> &BTreeMap<String, DimKind> {
        &self.0.dims
    }

    /// Returns the program as text that [`Program::parse`] and the tools accept. Its calls are inlined.
    pub fn to_mlir(&self, with_locations: bool) -> Result<String> {
        self.with_ir(|_, module, _| Ok(module.to_text(with_locations)))
    }

    /// Returns a copy of the program with some integer or bool parameters fixed, which lets the compiler fold
    /// conditions and bounds. Calls still pass these parameters, and compiled code refuses other values.
    pub fn with_static(&self, values: &[(&str, Scalar)]) -> Result<Self> {
        let params = &self.signature().params;
        let bytecode = self.with_ir(|_, module, program| {
            for &(name, value) in values {
                let kind = ParamKind::Scalar { dtype: value.dtype() };
                let number = params.iter().position(|param| param.name == name && param.kind == kind);
                let Some((number, integer)) = number.zip(value.to_i64()) else {
                    let problem = format!(
                        "cannot fix `{name}`: the program has no such integer or bool of type {}",
                        value.dtype()
                    );
                    return Err(self.source().error(vec![program.error(problem).into()]));
                };
                program.set_param_attr(number, "static", program.params()[number].ty().int_attr(integer));
            }
            Ok(module.to_bytecode())
        })?;
        Ok(self.with_bytecode(bytecode))
    }

    /// Returns a copy of the program with other bytecode, which must have the same signature.
    pub(crate) fn with_bytecode(&self, bytecode: Vec<u8>) -> Self {
        Self(Arc::new(Parts { bytecode, ..Parts::clone(&self.0) }))
    }

    /// Readies the program for calls. Code is generated for each variant of the arguments, when that variant is first
    /// met.
    pub fn compile(&self, options: &Options) -> Compiled {
        Compiled::new(self.clone(), options.clone())
    }

    /// Returns the dimension of full levels that belongs to `dim`, or `None` unless `dim` holds half levels.
    pub(crate) fn full_levels(&self, dim: &str) -> Option<&str> {
        self.0.full_levels.get(dim).map(String::as_str)
    }

    pub(crate) fn bytecode(&self) -> &[u8] {
        &self.0.bytecode
    }

    pub(crate) fn source(&self) -> &Source {
        &self.0.source
    }

    /// Runs `work` on a copy of the IR, in an MLIR context of its own.
    pub(crate) fn with_ir<T>(&self, work: impl FnOnce(&Context, &Module, ops::Program) -> Result<T>) -> Result<T> {
        self.with_ir_of(&self.0.bytecode, work)
    }

    /// Like [`Program::with_ir`], but the program still has its calls.
    pub(crate) fn with_calls<T>(&self, work: impl FnOnce(&Context, &Module, ops::Program) -> Result<T>) -> Result<T> {
        self.with_ir_of(self.0.with_calls.as_ref().unwrap_or(&self.0.bytecode), work)
    }

    fn with_ir_of<T>(
        &self,
        bytecode: &[u8],
        work: impl FnOnce(&Context, &Module, ops::Program) -> Result<T>,
    ) -> Result<T> {
        // MLIR and LLVM have process-wide locks, so a `fork` must wait until we are done.
        let _hold = fork::hold();
        with_large_stack(|| {
            let context = Context::new();
            let module = context.parse(bytecode, &self.source().file).map_err(|why| self.source().error(why))?;
            let own = ops::Program::all_in(module.op()).into_iter().find(|one| one.symbol() == self.signature().name);
            work(&context, &module, own.expect("the module holds the program"))
        })
    }
}

/// Runs `work` on a large stack. MLIR, LLVM and our passes recurse, and a caller's thread may have little stack. Pages
/// that are never reached cost nothing.
pub(crate) fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 20, 256 << 20, work)
}

/// Returns the program called `name`, or the only one that no other calls.
fn choose(module: &Module, name: Option<&str>, file: &str) -> Result<ops::Program, ir::Diagnostic> {
    let programs = ops::Program::all_in(module.op());
    let names = programs.iter().map(|program| program.symbol()).collect::<Vec<_>>().join(", ");
    let called = FxHashSet::from_iter(programs.iter().flat_map(|program| program.calls()).map(ops::Call::callee));
    let outermost = Vec::from_iter(programs.iter().copied().filter(|program| !called.contains(&program.symbol())));
    let chosen = match (name, outermost.as_slice()) {
        (_, []) => Err(format!("{file} holds no stencil.program")),
        (None, &[only]) => Ok(only),
        (None, _) => Err(format!("{file} holds several programs; name one of: {names}")),
        (Some(name), _) => (programs.iter().copied().find(|program| program.symbol() == name))
            .ok_or_else(|| format!("{file} holds no program `{name}`, only: {names}")),
    };
    chosen.map_err(ir::Diagnostic::error)
}

/// Returns a program and all that it calls, directly or not.
fn with_callees(program: ops::Program) -> FxHashSet<ops::Program> {
    let (callees, mut found, mut pending) = (ops::Callees::of(program), FxHashSet::default(), vec![program]);
    while let Some(next) = pending.pop() {
        if found.insert(next) {
            pending.extend(next.calls().into_iter().map(|call| callees.get(call)));
        }
    }
    found
}

/// Erases all but the dimensions and some programs.
fn keep_only(module: &Module, programs: &FxHashSet<ops::Program>) {
    for op in module.body().ops().into_iter().rev() {
        if ops::DimDecl::of(op).is_none() && !ops::Program::of(op).is_some_and(|one| programs.contains(&one)) {
            op.erase();
        }
    }
}

fn signature(program: ops::Program) -> ir::Result<Signature> {
    let mut params = Vec::new();
    for (number, value) in program.params().into_iter().enumerate() {
        let name = program.param_name(number);
        let dtype = |ty| dtype(ty).ok_or_else(|| value.loc().error(format!("parameter `{name}` cannot hold {ty}")));
        let used_by = |kinds: [OpKind; 2]| value.users().any(|user| kinds.contains(&user.kind()));
        let kind = match value.ty().kind() {
            TypeKind::Field { dims, element } => ParamKind::Field {
                dims: dims.iter().map(|dim| dim.name()).collect(),
                dtype: dtype(element)?,
                read: used_by([OpKind::Load, OpKind::FieldRead]),
                written: used_by([OpKind::Store, OpKind::Write]),
            },
            TypeKind::Table(table) => ParamKind::Table {
                source: table.source.name(),
                local: table.local.name(),
                target: table.target.name(),
                width: table.width as usize,
                skip: table.skip,
            },
            _ => ParamKind::Scalar { dtype: dtype(value.ty())? },
        };
        params.push(Param { name, kind });
    }
    Ok(Signature { name: program.symbol(), params })
}

/// Returns the runtime's type for a number of the IR type `ty`, or `None` if there is none.
pub(crate) fn dtype(ty: Type) -> Option<DType> {
    Some(match ty.kind() {
        TypeKind::Int(1) => DType::Bool,
        TypeKind::Int(8) => DType::I8,
        TypeKind::Int(16) => DType::I16,
        TypeKind::Int(32) => DType::I32,
        TypeKind::Int(64) | TypeKind::Index => DType::I64,
        TypeKind::F32 => DType::F32,
        TypeKind::F64 => DType::F64,
        _ => return None,
    })
}

fn default_value(attr: Attr) -> Option<DefaultValue> {
    (attr.as_bool().map(DefaultValue::Bool))
        .or_else(|| attr.as_int().map(DefaultValue::Int))
        .or_else(|| attr.as_float().map(DefaultValue::Float))
        .or_else(|| attr.as_string().map(DefaultValue::Named))
}
