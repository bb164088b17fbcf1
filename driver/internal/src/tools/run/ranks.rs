//! Runs `stencil-run` on several ranks, under `mpirun` or another launcher. The first rank gathers the outputs, and
//! goes on as a single process would.

use std::fs;
use std::time::Instant;

use crate::Compiled;
use crate::harness::{Arguments, DeviceArguments, Share};
use crate::ranks::suggests_blocks;
use stencil_runtime::executable::check_extents;
use stencil_runtime::mesh::Mesh;
use stencil_runtime::ranks::{Traffic, communicator, traffic};
use stencil_runtime::{Decomposition, Device, RunOptions};

use super::Result;
use super::cli::{Cli, Runner};
use super::launcher::Launch;

pub struct RanksReport {
    pub ranks: usize,
    pub depth: i64,
    /// The halo exchanges of one call, with the messages and bytes summed over all ranks.
    pub traffic: Traffic,
    /// The greatest resident memory of any rank after the first call.
    pub resident_bytes: i64,
    /// The best time of a call, until the last rank has finished it.
    pub seconds: Option<f64>,
}

/// Joins the other ranks. Returns `None` unless a launcher has started this process as one of several.
pub fn join() -> Result<Option<Decomposition>> {
    let Some(Launch { tasks, evidence, .. }) = Launch::of_this_process() else { return Ok(None) };
    let problem = match Decomposition::of_all_ranks() {
        Ok(all) if tasks.contains(&all.ranks()) => return Ok(Some(all).filter(|all| all.ranks() > 1)),
        Ok(all) => format!(
            "MPI counts {}. Either libstencil_mpi.so was built for another MPI, or srun needs another --mpi",
            all.ranks()
        ),
        // This is the first of an unknown number of tasks, so it may be alone. Any other tasks will report the error.
        Err(_) if tasks.contains(&1) => return Ok(None),
        Err(error) => error.to_string(),
    };
    let count = format!("{}{}", tasks.start(), if tasks.start() < tasks.end() { " or more" } else { "" });
    let remedy = "For tasks that have nothing to do with each other, set STENCIL_MPI=0";
    Err(format!("{evidence} shows that this is one of {count} tasks, but {problem}. {remedy}").into())
}

/// Returns the number of this rank's GPU. The ranks of a node are assigned to its GPUs round-robin.
pub fn device(all: &Decomposition) -> Result<usize> {
    let on_node = Launch::of_this_process().and_then(|launch| launch.on_node);
    Ok(on_node.unwrap_or(all.rank()) % Device::count()?.max(1))
}

pub fn check_request(cli: &Cli) -> Result<()> {
    let flags = [
        (cli.target == Runner::Interpreter, "--target interpreter"),
        (cli.check.is_some(), "--check"),
        (cli.tune, "--tune"),
        (cli.emit_ptx.is_some(), "--emit-ptx"),
    ];
    flags.iter().find(|flag| flag.0).map_or(Ok(()), |(_, flag)| Err(format!("{flag} needs a single rank").into()))
}

/// Runs the program on all ranks. On the first rank the outputs in `arguments` get the results. All other fields are
/// left empty.
pub fn run(
    cli: &Cli,
    all: &mut Decomposition,
    compiled: &Compiled,
    mesh: Mesh,
    arguments: &mut Arguments,
) -> Result<RanksReport> {
    // The extents are checked on the whole arguments now, as each rank later has only its part of the grid.
    check_extents(&*compiled.prepare(&arguments.args())?, &arguments.args())?;
    let rank_program = compiled.rank_program(suggests_blocks(compiled.program()))?;
    let mut share = Share::new(all, rank_program, &mesh, arguments)?;
    drop(mesh);
    arguments.release()?;
    if cli.explain && all.rank() == 0 {
        let remarks = compiled.explain_on(all, &share.arguments.args())?;
        eprintln!("{}", crate::explanation::render(compiled.program(), &remarks));
    }
    let options = RunOptions::from(cli);
    compiled.call_on(all, &share.arguments.args(), &options)?;

    let (own, of_ranks) = (traffic(all), |number| communicator(all).all_gather(number).into_iter());
    let [messages, bytes] = [own.messages, own.bytes].map(|count| of_ranks(count as i64).sum::<i64>() as u64);
    let mut ranks_report = RanksReport {
        ranks: all.ranks(),
        depth: rank_program.depths.iter().copied().max().unwrap_or(0),
        traffic: Traffic { messages, bytes, ..own },
        resident_bytes: of_ranks(resident_bytes().unwrap_or(0)).max().unwrap_or(0),
        seconds: None,
    };
    for (number, _) in compiled.program().signature().params.iter().enumerate().filter(|(_, param)| param.is_written())
    {
        share.gather(all, number)?.into_iter().for_each(|field| arguments.replace(number, field));
    }
    if cli.time {
        ranks_report.seconds = Some(time(cli, all, compiled, &mut share.arguments, &options)?);
    }
    Ok(ranks_report)
}

fn time(cli: &Cli, all: &Decomposition, compiled: &Compiled, own: &mut Arguments, options: &RunOptions) -> Result<f64> {
    let mut on_device = (cli.target == Runner::Gpu).then(|| DeviceArguments::upload(own)).transpose()?;
    let (device, mut best) = (on_device.as_ref().map(|_| Device::current()).transpose()?, f64::INFINITY);
    let args = on_device.as_mut().map_or_else(|| own.args(), DeviceArguments::args);
    let wait_for_all = || drop(communicator(all).all_gather(0));
    for _ in 0..cli.repeat.get() {
        wait_for_all();
        let start = Instant::now();
        compiled.call_on(all, &args, options)?;
        device.map(Device::synchronize).transpose()?;
        wait_for_all();
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}

fn resident_bytes() -> Option<i64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some(kilobytes.parse::<i64>().ok()? << 10)
}
