//! The interpreter, which defines the meaning of the dialects. It runs a program as it was written, and shares no
//! lowering code with the compiler.
//!
//! [`code`] reads the ops once into plain steps, [`machine`] runs them, and [`scalar`] defines the arithmetic.

mod array;
pub(crate) mod code;
pub(crate) mod dump;
mod machine;
mod memo;
mod memory;
mod reduce;
pub(crate) mod scalar;

use stencil_dialects::ir::{Context, Module};
use stencil_runtime::{Arg, ArgError, Memory, fork};

pub(crate) use memory::points;

use crate::{Program, Result};

/// The contents of a register. A number has its bits in the low bytes, and the others are zero. A field or table is its
/// parameter's number, and a temp or an array is its index in the machine's list.
pub(crate) type Word = u64;

/// A read outside a field or table, as an index into the machine's list of such reads.
#[derive(Clone, Copy)]
struct Miss(usize);

/// A value that a body computes: a number, or the out-of-range read that it depends on.
type Number = std::result::Result<Word, Miss>;

/// A point, which has one position per dimension.
pub(crate) type Point = smallvec::SmallVec<[i64; 4]>;

impl Program {
    /// Runs the program without compiling it, slowly and on one thread. Compiled code gives the same bits.
    ///
    /// Fields must be in host memory. After an error they hold what they held before.
    pub fn interpret(&self, args: &[Arg<'_>]) -> Result<()> {
        self.intermediates(args, &[]).map(drop)
    }

    /// Interprets the program, and returns the intermediate values called `names`, wherever they were needed.
    pub(crate) fn intermediates(&self, args: &[Arg<'_>], names: &[String]) -> Result<Vec<dump::Dump>> {
        let signature = self.signature();
        signature.check(args)?;
        for (param, arg) in signature.params.iter().zip(args) {
            if matches!(arg, Arg::Field(view) if view.memory() == Memory::Device) {
                let name = param.name.clone();
                return Err(stencil_runtime::Error::Argument { name, problem: ArgError::OnDevice }.into());
            }
        }
        let run = |_: &Context, _: &Module, program| {
            let refuse = |error: stencil_dialects::ir::Error| self.source().error(vec![error.into()]);
            let (code, chosen) =
                (code::Code::read(program).map_err(refuse)?, dump::choose(program, names).map_err(refuse)?);
            let register = |temp| code.registers[temp];
            let watched = chosen.iter().map(|(_, temp)| register(temp));
            let seen = fork::allow(|| machine::run(&code, args, watched)).map_err(|error| *error)?;
            chosen
                .iter()
                .map(|(name, temp)| Ok(dump::assemble(name.clone(), *temp, &seen[&register(temp)].points())?))
                .collect()
        };
        // Once calls are inlined, each has its own copy of a value that is to be dumped.
        if names.is_empty() { self.with_calls(run) } else { self.with_ir(run) }
    }
}
