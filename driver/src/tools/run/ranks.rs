//! A run under `mpirun`. The first rank gets the outputs, and goes on as a single process would.

use std::time::Instant;

use crate::harness::Arguments;
use crate::ranks::{Share, Traffic, World};
use crate::runtime::RunOptions;
use crate::runtime::mesh::Mesh;
use crate::{Options, Program};

use super::Result;
use super::cli::{Cli, Runner};

pub struct Spread {
    pub ranks: usize,
    pub depth: usize,
    pub traffic: Traffic,
    /// The best time of a call, until the last rank has finished it.
    pub seconds: Option<f64>,
}

pub fn check_request(cli: &Cli) -> Result<()> {
    let flags = [
        (cli.target != Runner::Cpu, "a --target other than cpu"),
        (cli.check.is_some(), "--check"),
        (cli.tune, "--tune"),
        (cli.emit_ptx.is_some(), "--emit-ptx"),
    ];
    flags.iter().find(|flag| flag.0).map_or(Ok(()), |(_, flag)| Err(format!("{flag} needs a single rank").into()))
}

/// Replaces the outputs among `arguments` on the first rank, and leaves all other fields empty.
pub fn run(
    cli: &Cli,
    world: &'static World,
    program: &Program,
    options: &Options,
    mesh: Mesh,
    arguments: &mut Arguments,
) -> Result<Spread> {
    let mut share = Share::new(world, program, options, &mesh, &arguments.args())?;
    drop(mesh);
    arguments.release()?;
    if cli.explain && world.rank == 0 {
        share.explain()?.iter().for_each(|remark| eprintln!("{remark}"));
    }
    let options = RunOptions::from(cli);
    share.call(&options)?;
    let mut spread = Spread { ranks: world.count, depth: share.depth, traffic: share.traffic(), seconds: None };
    for number in
        (0..program.signature().params.len()).filter(|&number| program.signature().params[number].is_written())
    {
        share.gather(number)?.into_iter().for_each(|field| arguments.replace(number, field));
    }
    // The first of these calls only waits for the rank that has gathered.
    for run in (0..=cli.repeat.get()).filter(|_| cli.time) {
        let start = Instant::now();
        share.call(&options)?;
        let seconds = start.elapsed().as_secs_f64();
        spread.seconds = Some(spread.seconds.map_or(seconds, |best| best.min(seconds))).filter(|_| run > 0);
    }
    Ok(spread)
}
