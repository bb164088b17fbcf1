//! The owners of IR.

use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::rc::Rc;

use melior::dialect::DialectRegistry;
use melior::pass::PassManager;
use mlir_sys::*;

use super::{Block, Diagnostic, Loc, Op, shim, text};

handle!(
    /// A context, as the maker of types, attributes and locations.
    Ctx,
    MlirContext
);

/// Adds our dialects, and the upstream ones that they lower to.
pub fn register_dialects(registry: &DialectRegistry) {
    c_api!(shim::stencilRegisterDialects(registry.to_raw()));
}

pub(crate) fn registry() -> DialectRegistry {
    let registry = DialectRegistry::new();
    register_dialects(&registry);
    registry
}

/// A module of someone else's context, in a form that ours can read.
pub fn bytecode_of(module: &melior::ir::Module) -> Vec<u8> {
    text::collect(|send, out| c_api!(mlirOperationWriteBytecode(mlirModuleGetOperation(module.to_raw()), send, out)))
}

/// A single-threaded MLIR context that keeps its diagnostics.
pub struct Context {
    inner: melior::Context,
    diagnostics: Rc<RefCell<Vec<Diagnostic>>>,
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl Context {
    pub fn new() -> Self {
        let inner = melior::Context::new_with_registry(&registry(), false);
        for dialect in ["stencil", "neighbor", "arith", "math", "scf"] {
            inner.get_or_load_dialect(dialect);
        }
        let diagnostics = Rc::new(RefCell::new(Vec::new()));
        let sink = Rc::clone(&diagnostics);
        inner.attach_diagnostic_handler(move |diagnostic| {
            sink.borrow_mut().push(Diagnostic::from(&diagnostic));
            true
        });
        Self { inner, diagnostics }
    }

    pub fn ctx(&self) -> Ctx {
        Ctx(self.inner.to_raw())
    }

    /// What was emitted since the last call.
    pub fn take_diagnostics(&self) -> Vec<Diagnostic> {
        self.diagnostics.take()
    }

    pub fn new_module(&self, loc: Loc) -> Module<'_> {
        Module { raw: c_api!(mlirModuleCreateEmpty(loc.0)), context: self, _not_send: PhantomData }
    }

    /// Parses and verifies text or bytecode. `name` is the file that locations name.
    pub fn parse(&self, source: &[u8], name: &str) -> Result<Module<'_>, Vec<Diagnostic>> {
        super::check_text(source, name).map_err(|refusal| vec![refusal])?;
        let raw = c_api!(shim::stencilParseModule(self.inner.to_raw(), text::lend(source), text::lend(name)));
        self.outcome(!raw.ptr.is_null())?;
        Ok(Module { raw, context: self, _not_send: PhantomData })
    }

    fn outcome(&self, succeeded: bool) -> Result<(), Vec<Diagnostic>> {
        if succeeded { Ok(()) } else { Err(self.take_diagnostics()) }
    }
}

/// A `builtin.module` and everything in it.
pub struct Module<'c> {
    raw: MlirModule,
    context: &'c Context,
    _not_send: PhantomData<*const ()>,
}

impl Module<'_> {
    pub fn op(&self) -> Op {
        Op(c_api!(mlirModuleGetOperation(self.raw)))
    }

    pub fn body(&self) -> Block {
        self.op().body()
    }

    pub fn verify(&self) -> Result<(), Vec<Diagnostic>> {
        self.context.outcome(c_api!(mlirOperationVerify(self.op().0)))
    }

    /// Runs a list of registered passes, written as for `--pass-pipeline`.
    pub fn run_passes(&self, passes: &str, verify_each: bool) -> Result<(), Vec<Diagnostic>> {
        let manager = PassManager::new(&self.context.inner);
        manager.enable_verifier(verify_each);
        let root = manager.as_operation_pass_manager().to_raw();
        let message = text::collect(|send, out| {
            c_api!(mlirOpPassManagerAddPipeline(root, text::lend(passes), send, out));
        });
        if !message.is_empty() {
            return Err(vec![Diagnostic::error(String::from_utf8_lossy(&message))]);
        }
        self.context.outcome(c_api!(mlirPassManagerRunOnOp(manager.to_raw(), self.op().0)).value != 0)
    }

    pub fn to_bytecode(&self) -> Vec<u8> {
        text::collect(|send, out| c_api!(mlirOperationWriteBytecode(self.op().0, send, out)))
    }

    pub fn to_text(&self, with_locations: bool) -> String {
        let flags = c_api!(mlirOpPrintingFlagsCreate());
        c_api!(mlirOpPrintingFlagsEnableDebugInfo(flags, with_locations, false));
        let bytes = text::collect(|send, out| c_api!(mlirOperationPrintWithFlags(self.op().0, flags, send, out)));
        c_api!(mlirOpPrintingFlagsDestroy(flags));
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Translates a module of the `llvm` dialect, and returns an `LLVMModuleRef` that the caller owns.
    ///
    /// # Safety
    /// `llvm_context` is a live `LLVMContextRef`.
    pub unsafe fn to_llvm(&self, llvm_context: *mut c_void) -> Result<*mut c_void, Vec<Diagnostic>> {
        let module = c_api!(mlirTranslateModuleToLLVMIR(self.op().0, llvm_context.cast()));
        self.context.outcome(!module.is_null())?;
        Ok(module.cast())
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        c_api!(mlirModuleDestroy(self.raw));
    }
}
