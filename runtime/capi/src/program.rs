//! Calls the program of a library.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{ptr, slice};

use smallvec::SmallVec;
use stencil_runtime::aot::{Code, Library, allows};
use stencil_runtime::executable::{from_entry, short_axes};
use stencil_runtime::ranks::{Sharing, refuse};
use stencil_runtime::{
    Arg, ArgError, DType, Entry, Error, Executable, FieldView, Memory, Param, ParamKind, RunOptions, RunReport, Scalar,
    Signature, Table, Variant,
};

use crate::field::Field;
use crate::status::{Failure, Result, guard};
use crate::{ranks, settings};

/// The record of a program or a step that a library's generated C code holds in a static variable.
#[repr(C)]
pub struct Record<T> {
    format: u32,
    /// The description, such as a [`Library`], serialised with postcard.
    description: *const u8,
    description_len: usize,
    /// The host function of each variant.
    entries: *const Entry,
    loaded: AtomicPtr<T>,
}

pub type Program = Record<Loaded>;

/// What a [`Record`] is decoded into.
pub trait Decode: Sized {
    /// # Safety
    /// `entries` must have the host function of each variant that the description lists.
    unsafe fn decode(description: &[u8], entries: *const Entry) -> Result<Self>;
}

/// A program whose description has been decoded, with an executable for each variant.
pub struct Loaded {
    pub signature: Signature,
    source: String,
    pub is_gpu: bool,
    variants: Vec<(Variant, Executable)>,
    /// The number of variants, at the end of the list, that check the bounds of their conditional reads.
    guarded: usize,
    pub sharing: Option<Sharing>,
}

/// An array with one address per parameter: of its `stencil_field`, of its table's handle, or of its scalar value.
pub type Pointers = *const *const c_void;

pub type Args<'a> = SmallVec<[Arg<'a>; 32]>;

impl<T: Decode> Record<T> {
    /// Returns the decoded description. The first call decodes it.
    #[inline]
    pub fn loaded(&self) -> Result<&'static T> {
        if self.format != Library::FORMAT {
            return Err(Failure::refusal("this program links libraries from different versions of stencil-compile"));
        }
        if self.loaded.load(Ordering::Acquire).is_null() {
            // Among threads that race here, the losers leak a few kilobytes.
            let loaded = Box::into_raw(Box::new(self.load()?));
            _ = self.loaded.compare_exchange(ptr::null_mut(), loaded, Ordering::AcqRel, Ordering::Acquire);
        }
        // SAFETY: the pointer is that of a box which is never freed.
        Ok(unsafe { &*self.loaded.load(Ordering::Acquire) })
    }

    #[cold]
    fn load(&self) -> Result<T> {
        // SAFETY: the generated code gives the description's own length, and its entries.
        unsafe { T::decode(slice::from_raw_parts(self.description, self.description_len), self.entries) }
    }
}

pub fn from_bytes<T: serde::de::DeserializeOwned>(description: &[u8]) -> Result<T> {
    postcard::from_bytes(description).map_err(|_| Failure::refusal("the library is damaged"))
}

impl Decode for Loaded {
    unsafe fn decode(description: &[u8], entries: *const Entry) -> Result<Self> {
        // SAFETY: the caller vouches for the entries.
        unsafe { Self::new(from_bytes(description)?, entries) }
    }
}

impl Loaded {
    /// # Safety
    /// `entries` must have the host function of each of the library's variants.
    pub unsafe fn new(library: Library, entries: *const Entry) -> Result<Self> {
        let Library { signature, source, vectors, variants, guarded, sharing } = library;
        vectors.check(&signature.name).inspect_err(|error| {
            // The other ranks' CPUs may have the instructions, and those ranks must not wait for this one.
            sharing
                .iter()
                .flat_map(|_| ranks::current())
                .for_each(|decomposition| refuse(&decomposition.borrow(), &error.to_string()));
        })?;
        let is_gpu = variants.iter().any(|(_, code)| code.ptx.is_some());
        let variants = variants.into_iter().enumerate().map(|(number, (assumed, Code { kernels, ptx, .. }))| {
            // SAFETY: the compiler made an entry for each variant, and `choose` checks what it assumes.
            (assumed, unsafe { from_entry(signature.clone(), None, *entries.add(number), kernels, ptx, Box::new(())) })
        });
        Ok(Loaded { variants: variants.collect(), signature, source, is_gpu, guarded, sharing })
    }

    /// Returns the kind of memory in which the caller's fields must lie.
    pub fn memory(&self, options: &RunOptions) -> Memory {
        if self.is_gpu && !options.staged { Memory::Device } else { Memory::Host }
    }

    /// Returns the first variant without bounds checks whose assumptions the arguments meet.
    #[inline]
    pub fn choose(&self, args: &[Arg]) -> Result<&(Variant, Executable)> {
        let found = Variant::of(&self.signature, args)?;
        let plain = &self.variants[..self.variants.len() - self.guarded];
        let chosen = plain.iter().find(|(assumed, _)| allows(assumed, &found, args));
        chosen.ok_or_else(|| self.lack_of_code(&found, args))
    }

    /// Returns the reason why no variant accepts arguments of the variant `found`.
    #[cold]
    fn lack_of_code(&self, found: &Variant, args: &[Arg]) -> Failure {
        let general = self.variants.last().map_or(&[][..], |(assumed, _)| &assumed.params);
        for ((found, assumed), param) in found.params.iter().zip(general).zip(&self.signature.params) {
            if found.blocked_axis.is_some_and(|axis| assumed.blocked_axis != Some(axis)) {
                let problem = "lies in blocks, which only the points of a mesh or a list of columns may";
                return Failure::of_argument(&param.name, problem);
            }
        }
        for ((arg, assumed), param) in args.iter().zip(general).zip(&self.signature.params) {
            if let (Arg::Field(view), Some(axis), ParamKind::Field { dims, .. }) = (arg, assumed.unit_axis, &param.kind)
                && view.axes()[axis].stride != 1
            {
                return Failure::of_argument(&param.name, format!("must have a stride of 1 along {}", dims[axis]));
            }
        }
        match found.params.iter().enumerate().find(|(number, facts)| facts.storage != *number) {
            Some((number, facts)) => {
                let [first, second] = [facts.storage, number].map(|number| &self.signature.params[number].name);
                Failure::refusal(format!("`{first}` and `{second}` share memory, and the library has no code for that"))
            }
            None => Failure::refusal("the library has no code for these arguments"),
        }
    }

    /// Returns the first variant with bounds checks that accepts `args`, or `None` if there is none or they are large
    /// enough for `plain`.
    #[cold]
    fn guarded_for(&self, plain: &Executable, args: &[Arg]) -> Option<&Executable> {
        let guarded = &self.variants[self.variants.len() - self.guarded..];
        (!guarded.is_empty() && !short_axes(plain, args).is_empty()).then_some(())?;
        let found = Variant::of(&self.signature, args).ok()?;
        let mut allowed = guarded.iter().filter(|(assumed, _)| allows(assumed, &found, args)).map(|(_, code)| code);
        allowed.find(|code| short_axes(code, args).is_empty())
    }

    /// Runs `executable`, or a variant with bounds checks if the arguments are too small for it. The call is captured
    /// if the environment asks for that.
    #[inline]
    pub fn run(&self, executable: &Executable, args: &[Arg], options: &RunOptions) -> Result<RunReport> {
        let outcome = stencil_capture::around(
            &self.signature,
            || Ok(self.source.clone()),
            args,
            || match executable.run(args, options) {
                Err(refusal @ Error::Argument { problem: ArgError::TooSmall { .. }, .. }) => {
                    self.guarded_for(executable, args).ok_or(refusal)?.run(args, options)
                }
                outcome => outcome,
            },
        );
        Ok(outcome.map_err(|problem| Failure::refusal(format!("cannot capture the call: {problem}")))??)
    }
}

/// Reads an argument for each of `params`.
///
/// # Safety
/// `pointers` must be as [`Pointers`] says. For `'a`, the arguments must be as `stencil_mlir.h` demands, with their
/// fields in `memory`.
#[inline]
pub unsafe fn read_args<'a, 'p>(
    params: impl Iterator<Item = &'p Param>,
    pointers: Pointers,
    memory: Memory,
    args: &mut Args<'a>,
) -> Result<()> {
    for (number, Param { name, kind }) in params.enumerate() {
        // SAFETY: the caller vouches that each pointer leads to what its parameter takes.
        args.push(unsafe {
            let pointer = *pointers.add(number);
            match kind {
                ParamKind::Field { dims, written, .. } => {
                    Arg::Field(read_field(name, pointer, dims, memory, *written)?)
                }
                ParamKind::Table { .. } => Arg::Table(read_table(name, pointer)?),
                ParamKind::Scalar { dtype } => Arg::Scalar(read_scalar(*dtype, pointer)),
            }
        });
    }
    Ok(())
}

/// # Safety
/// `pointer` must lead to a `stencil_field` that meets the conditions of [`Field::view`].
#[inline]
pub unsafe fn read_field<'a>(
    name: &str,
    pointer: *const c_void,
    dims: &[String],
    memory: Memory,
    is_written: bool,
) -> Result<FieldView<'a>> {
    // SAFETY: the caller vouches for the field.
    unsafe { (*pointer.cast::<Field>()).view(name, dims, memory, is_written) }
        .map_err(|problem| Failure::of_argument(name, problem))
}

/// # Safety
/// `pointer` must lead to a table's handle, which is null or lasts for `'a`.
#[inline]
pub unsafe fn read_table<'a>(name: &str, pointer: *const c_void) -> Result<&'a Table> {
    // SAFETY: the caller vouches for the handle.
    unsafe { *pointer.cast::<Option<&Table>>() }
        .ok_or_else(|| Failure::of_argument(name, "is a table that is not bound"))
}

/// # Safety
/// `pointer` must lead to a number of this type.
#[inline]
pub unsafe fn read_scalar(dtype: DType, pointer: *const c_void) -> Scalar {
    // SAFETY: the caller vouches for that many bytes.
    Scalar::from_bits(dtype, unsafe {
        match dtype.size() {
            1 => (*pointer.cast::<u8>()).into(),
            2 => (*pointer.cast::<u16>()).into(),
            4 => (*pointer.cast::<u32>()).into(),
            _ => *pointer.cast::<u64>(),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_call(program: &Program, pointers: Pointers) -> c_int {
    guard(|| {
        let (program, options, mut args) = (program.loaded()?, settings::options(), Args::new());
        let params = &program.sharing.as_ref().map_or(&program.signature, |sharing| &sharing.signature).params;
        // SAFETY: generated code passes the pointers, and its caller vouches for the arguments.
        let read = unsafe { read_args(params.iter(), pointers, program.memory(&options), &mut args) };
        let Some(sharing) = &program.sharing else {
            return read.and_then(|()| program.run(&program.choose(&args)?.1, &args, &options).map(drop));
        };
        let decomposition = ranks::current()?;
        read.inspect_err(|failure| refuse(&decomposition.borrow(), &failure.to_string()))?;
        let code = |args: &[Arg]| {
            let (_, plain) = program.choose(args)?;
            Ok(program.guarded_for(plain, args).unwrap_or(plain))
        };
        stencil_runtime::ranks::call(&decomposition.borrow(), (sharing, program.is_gpu), &args, &options, code)
            .map(drop)
    })
}
