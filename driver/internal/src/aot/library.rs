//! Makes a library for C and Fortran: the program's variants, the runtime, a header and a module.

use std::path::{Path, PathBuf};

use stencil_dialects::prelude::TypeKind;
use stencil_runtime::ParamKind;
use stencil_runtime::aot::{Library, MAX_RANK};

use super::variants::{self, Order};
use super::{Linker, Result, build_all, c, fortran};
use crate::jit::Host;
use crate::ranks::{RankProgram, suggests_blocks};
use crate::{Options, Program};

/// The static library `stencil-capi` for this architecture, which `build.rs` builds. It is empty if that failed.
pub const RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libstencil_capi.a"));

/// The settings with which a library is made.
pub struct Recipe<'a> {
    /// The name that the library's functions and source files start with.
    pub name: &'a str,
    pub is_shared: bool,
    pub is_for_ranks: bool,
    pub options: &'a Options,
    pub order: Order,
    pub host: &'a Host,
    /// The contents of `libstencil_capi.a`, built for `host`.
    pub runtime: &'a [u8],
    pub linker: &'a Linker,
}

impl Recipe<'_> {
    /// Returns the contents of the library at `path`, and of the source files beside it.
    pub fn apply(&self, program: &Program, path: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let (name, signature) = (self.name, program.signature());
        let has_too_many_dims =
            |kind: &ParamKind| matches!(kind, ParamKind::Field { dims, .. } if dims.len() > MAX_RANK);
        if let Some(param) = signature.params.iter().find(|param| has_too_many_dims(&param.kind)) {
            return Err(
                format!("`{}` has more than {MAX_RANK} dimensions, which a library cannot take", param.name).into()
            );
        }
        let rank_program =
            self.is_for_ranks.then(|| RankProgram::new(program, self.options, suggests_blocks(program))).transpose()?;
        let whole = program;
        let program = rank_program.as_ref().map_or(program, |own| own.compiled.program());
        let assumed = variants::ladder(program, self.order)?;
        let guarded = variants::guarded(whole, program, &assumed)?;
        let forms = assumed
            .iter()
            .map(|variant| (program, variant))
            .chain(guarded.iter().map(|(form, variant)| (form, variant)));
        let jobs = Vec::from_iter(forms.map(|(form, variant)| (form, self.options.clone(), variant)));
        let (codes, objects) = build_all(self.host, &format!("{name}_variant"), &jobs)?;
        let variants = jobs.iter().map(|&(.., variant)| variant.clone()).zip(codes).collect();
        let library = Library {
            signature: program.signature().clone(),
            source: program.to_mlir(true)?,
            vectors: self.host.vectors(),
            variants,
            guarded: guarded.len(),
            sharing: rank_program.as_ref().map(|own| own.sharing.clone()),
        };

        let glue = c::glue(name, &library, &postcard::to_stdvec(&library)?);
        let is_index = program.with_ir(|_, _, op| {
            Ok(Vec::from_iter(op.params().iter().map(|param| matches!(param.ty().kind(), TypeKind::Index))))
        })?;
        self.link(
            path,
            &objects,
            &glue,
            c::header(name, &library),
            fortran::module(name, library.public_signature(), &is_index),
        )
    }

    /// Returns the contents of the library at `path`, and of the header and the Fortran module beside it.
    pub(super) fn link(
        &self,
        path: &Path,
        objects: &[Vec<u8>],
        glue: &str,
        header: String,
        module: String,
    ) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let (name, soname) = (self.name, path.file_name().unwrap_or_default());
        let parts = self.linker.gather(name, objects, glue, self.runtime)?;
        let code = if self.is_shared { self.linker.shared(&parts, name, soname) } else { self.linker.archive(&parts) }?;
        let sources = [
            (format!("{name}.h"), header),
            (format!("{name}.f90"), module),
            ("stencil_mlir.h".to_owned(), c::SHARED_HEADER.to_owned()),
            ("stencil_mlir.f90".to_owned(), fortran::SHARED_MODULE.to_owned()),
        ];
        let sources = sources.map(|(file, text)| (path.with_file_name(file), text.into_bytes()));
        Ok(sources.into_iter().chain([(path.to_owned(), code)]).collect())
    }
}
