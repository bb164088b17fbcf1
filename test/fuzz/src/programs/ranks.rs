//! Compares several ranks with the interpreter, on decompositions such as a careless model might supply.
//!
//! Each rank holds the whole of every field, with garbage at the points that it does not own. On a mesh, the owners and
//! the local order of points are random. On a structured grid, the blocks are cut anywhere.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use stencil_mlir::runtime::{self, Arg, Decomposition, ParamKind, RunOptions, Scalar, Table};
use stencil_mlir::{Error, Result, Target};

use super::blocks::sometimes_in_blocks;
use super::case::{Dim, Input};
use super::compare::{is_same, program_of, run};
use super::generate;
use super::memory::Guarded;
use super::setting::Setting;
use crate::random::RngExt;
use crate::{Subject, Verdict};

/// This rank's part of one dimension.
struct Part {
    owned: Range<i64>,
    /// The global number of each local point if the dimension is a mesh's, or `None` if it is cut into blocks.
    numbers: Option<Vec<i64>>,
}

type Parts = BTreeMap<String, Part>;

fn decompose(
    all: &mut Decomposition,
    main_domain: &BTreeMap<Dim, Range<i64>>,
    dims: &[Dim],
    random: &mut Rng,
) -> Result<Parts> {
    let (rank, mut left, mut parts) = (all.rank(), (all.rank(), all.ranks()), Parts::new());
    for &dim in dims {
        let Range { start, end } = main_domain[dim];
        let part = if dim.len() > 1 {
            let (run, mut points) = (random.pick(&[1, 3, 10, 50]), Vec::from_iter(start..end));
            let owners = Vec::from_iter((0..=end / run).map(|_| random.usize(..all.ranks())));
            points =
                if random.percent(50) { Rng::with_seed(random.u64(..) ^ rank as u64).shuffled(points) } else { points };
            let is_owned = |point: &i64| owners[(point / run) as usize] == rank;
            points.sort_by_key(|point| !is_owned(point));
            let owned = points.partition_point(is_owned);
            all.add_points(dim, &points, owned)?;
            Part { owned: 0..owned as i64, numbers: Some(points) }
        } else {
            let divisor = random.pick_from((1..=left.1).filter(|count| left.1 % count == 0)).unwrap();
            let count = if Some(&dim) == dims.last() { left.1 } else { divisor };
            let mut cuts = random.shuffled(Vec::from_iter(start..end + count as i64))[..count - 1].to_vec();
            cuts.extend([start - 1000, end + 1000]);
            cuts.sort_unstable();
            let owned = cuts[left.0 % count]..cuts[left.0 % count + 1];
            left = (left.0 / count, left.1 / count);
            all.add_block(dim, owned.clone())?;
            Part { owned, numbers: None }
        };
        parts.insert(dim.to_owned(), part);
    }
    Ok(parts)
}

/// Returns the global position of the local `point`, or `None` if this rank does not own it.
fn owned(parts: &Parts, dims: &[String], point: &[i64]) -> Option<Vec<i64>> {
    let global = |(dim, &at): (&String, &i64)| match parts.get(dim) {
        Some(Part { owned, numbers }) => {
            owned.contains(&at).then(|| numbers.as_ref().map_or(at, |all| all[at as usize]))
        }
        None => Some(at),
    };
    dims.iter().zip(point).map(global).collect()
}

fn local_table(parts: &Parts, kind: &ParamKind, table: &Table) -> Table {
    let ParamKind::Table { source, target, .. } = kind else { unreachable!() };
    let [rows, targets] = [source, target].map(|dim| parts[dim].numbers.as_ref().unwrap());
    let local =
        |entry: i32| targets.iter().position(|&number| number == i64::from(entry)).map_or(-1, |local| local as i64);
    Table::from_fn(rows.len(), table.width(), |row, slot| local(table.get(rows[row] as usize, slot).unwrap())).unwrap()
}

pub fn trial(subject: Subject, seed: u64) -> Verdict {
    let ((case, main_domain), mut random) = (generate::distributed(seed), Rng::with_seed(seed.rotate_left(32)));
    let case = sometimes_in_blocks(case, seed);
    let mut setting = Setting::random(if subject.needs_gpu() { Target::Gpu } else { Target::Cpu }, seed);
    setting.options.pass_options += random.pick(&["", "", "", " halo=1", " halo=2", " halo=3"]);
    let mut attempt = || {
        let (program, mut all) = (program_of(&case, &setting)?, Decomposition::of_all_ranks()?);
        let is_mesh = program.dims().contains_key("Cell") || program.dims().contains_key("Edge");
        let parts =
            decompose(&mut all, &main_domain, if is_mesh { &["Cell", "Edge"] } else { &["I", "J"] }, &mut random)?;
        let [given, found, expected] = [(); 3].map(|()| Vec::from_iter(case.storages.iter().map(Guarded::filled)));
        if run(&case, &expected, |args| program.interpret(args)).is_err() {
            return Ok(Verdict::Refused);
        }
        let params = &program.signature().params;
        let fields =
            Vec::from_iter(case.params.iter().zip(params).filter_map(|(own, param)| match (&own.input, &param.kind) {
                (&Input::Field { storage, ref offsets }, ParamKind::Field { dims, .. }) => {
                    let views = [&given, &found, &expected]
                        .map(|memory| memory[storage].field(&case.storages[storage], offsets));
                    Some((&param.name, dims, views, case.storages[storage].points()))
                }
                _ => None,
            }));
        for (_, dims, [given, found, _], points) in &fields {
            let spoilt = Scalar::from_bits(given.dtype(), 0x5555_5555_5555_5555);
            for point in points {
                found.set(point, owned(&parts, dims, point).and_then(|global| given.get(&global)).unwrap_or(spoilt))?;
            }
        }

        let mut options = RunOptions::default();
        (options.staged, options.threads) = (subject.needs_gpu(), Some(setting.threads));
        run(&case, &found, |args| {
            let table = |(arg, param): (&Arg, &runtime::Param)| match arg {
                Arg::Table(table) => Some(local_table(&parts, &param.kind, table)),
                _ => None,
            };
            let tables = Vec::from_iter(args.iter().zip(params).map(table));
            let args = args.iter().zip(&tables).map(|(arg, table)| table.as_ref().map_or(arg.clone(), Arg::Table));
            program.compile(&setting.options).call_on(&all, &Vec::from_iter(args), &options).map(drop)
        })?;
        for (name, dims, [_, found, expected], points) in &fields {
            for (point, global) in points.iter().filter_map(|point| Some((point, owned(&parts, dims, point)?))) {
                let (found, expected) = (found.get(point).unwrap(), expected.get(&global).unwrap());
                if !is_same(found, expected) {
                    return Ok(Verdict::Failed(format!("`{name}` at {global:?} is {found}, not {expected}")));
                }
            }
        }
        Ok::<_, Error>(Verdict::Accepted)
    };
    let problem = match attempt() {
        Ok(Verdict::Failed(problem)) => problem,
        Ok(verdict) => return verdict,
        Err(error) if is_expected(&error, &setting) => return Verdict::Refused,
        Err(error) => error.to_string(),
    };
    Verdict::Failed(format!("{problem}\n// {setting:?}\n{case}"))
}

fn is_expected(error: &Error, setting: &Setting) -> bool {
    let reasons = ["`halo=", "±2^40", "too small", "outside its range", "a period away", "lacks the halo"];
    reasons.iter().any(|reason| error.to_string().contains(reason))
        || setting.may_be_refused && matches!(error, Error::Program(_))
}
