//! The description of code that is compiled ahead of time, which the compiler writes and which libraries for C and
//! Fortran and `stencil-replay` read.

use crate::{Arg, Error, KernelInfo, ParamFacts, Result, Signature, Variant};
use serde::{Deserialize, Serialize};

/// The maximum number of axes of a field in the C interface. It equals `STENCIL_MAX_RANK` in `stencil_mlir.h`.
pub const MAX_RANK: usize = 7;

/// The description of a program that is embedded in its library for C or Fortran.
#[derive(Debug, Serialize, Deserialize)]
pub struct Library {
    /// The program's parameters.
    pub signature: Signature,
    /// The program as MLIR, for captures.
    pub source: String,
    /// The vector instructions that the CPU must have.
    pub vectors: Vectors,
    /// What each variant assumes, and its code. A call runs the first that its arguments allow.
    pub variants: Vec<(Variant, Code)>,
    /// The number of variants, at the end of the list, that check the bounds of their conditional reads. They serve
    /// arguments that are too small for the other variants.
    pub guarded: usize,
    /// How the program is split among ranks, if it was compiled with `--ranks`.
    pub sharing: Option<crate::ranks::Sharing>,
}

impl Library {
    /// The version of the library format. Raise it when these types, the C interface or the calling convention change.
    pub const FORMAT: u32 = 4;

    /// Returns the parameters that a caller passes, which leave out those that are added to a rank's program.
    pub fn public_signature(&self) -> &Signature {
        self.sharing.as_ref().map_or(&self.signature, |sharing| &sharing.signature)
    }
}

/// Tells whether code that was compiled for the variant `assumed` is correct for `args`, whose own variant is `found`.
#[inline]
pub fn allows(assumed: &Variant, found: &Variant, args: &[Arg<'_>]) -> bool {
    assumed.params.iter().zip(&found.params).zip(args).all(|((param, found), arg)| {
        // Each fact is named, so that a new one cannot be left unchecked.
        let ParamFacts { unit_axis, storage, view, has_skips, own_slots, inverses, is_wide, blocked_axis } = *param;
        unit_axis.is_none_or(|axis| arg.axis(axis).is_some_and(|axis| axis.stride == 1))
            && storage == assumed.params[found.storage].storage
            && (std::ptr::eq(param, &assumed.params[view]) || view == found.view)
            && (has_skips || !found.has_skips)
            && ((own_slots, inverses) == (0, 0) || (own_slots == found.own_slots && inverses & !found.inverses == 0))
            && (is_wide || !found.is_wide)
            && found.blocked_axis.is_none_or(|axis| blocked_axis == Some(axis))
    })
}

/// One compiled variant of a program, apart from its machine code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Code {
    /// The symbol of the host function.
    pub entry: String,
    /// The variant's kernels, by number.
    pub kernels: Vec<KernelInfo>,
    /// The PTX of the kernels, if this is a GPU program.
    pub ptx: Option<String>,
}

/// The vector instructions that machine code uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Vectors {
    /// Only the instructions that every x86-64 or AArch64 CPU has.
    Basic,
    /// AVX2 and FMA.
    Avx2,
    /// AVX-512 F, VL and BW.
    Avx512,
    /// Arm's SVE.
    Sve,
}

impl Vectors {
    /// Fails if this CPU lacks these instructions, so that the user gets a message instead of a crash.
    pub fn check(self, program: &str) -> Result<()> {
        let missing = match self {
            Self::Basic => return Ok(()),
            _ if self.are_present() => return Ok(()),
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
            Self::Sve => "SVE",
        };
        Err(Error::Check(format!(
            "`{program}` was compiled for a CPU with {missing}, which this one lacks; compile it with another --cpu"
        )))
    }

    fn are_present(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        use std::arch::is_x86_feature_detected as has;
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => has!("avx2") && has!("fma"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => has!("avx512f") && has!("avx512vl") && has!("avx512bw"),
            #[cfg(target_arch = "aarch64")]
            Self::Sve => std::arch::is_aarch64_feature_detected!("sve"),
            _ => false,
        }
    }
}
