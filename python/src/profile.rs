//! Measures calls for `stencil_mlir.profile`, and hands each measurement to Python.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use pyo3::prelude::*;
use stencil_driver::internal::{Diagnosis, compulsory_traffic, diagnose};
use stencil_mlir::Compiled;
use stencil_mlir::runtime::{Arg, Executable};

/// The most domains of one variant whose bytes are counted. Counting takes far longer than a call, and a program may
/// get another integer in every step.
const MOST_DOMAINS: usize = 16;

/// Whether `CURRENT` holds an observer. Calls look only at this, so that they take no lock.
static IS_OBSERVING: AtomicBool = AtomicBool::new(false);
static CURRENT: Mutex<Option<Arc<Observer>>> = Mutex::new(None);

thread_local! {
    /// The measurements that this thread has made without the GIL, each with the time at which its call began.
    static PENDING: RefCell<Vec<(Instant, Measurement)>> = const { RefCell::new(Vec::new()) };
}

/// Returns whether a profile is open, so that each call must run by itself.
pub fn is_profiling() -> bool {
    IS_OBSERVING.load(Ordering::Relaxed)
}

/// Hands this thread's measurements to the profile, each with the seconds since its call began.
pub fn report_calls(py: Python) -> PyResult<()> {
    let pending = PENDING.take();
    let Some(observer) = (!pending.is_empty()).then(Observer::current).flatten() else { return Ok(()) };
    let (starts, measurements): (Vec<_>, Vec<_>) = pending.into_iter().unzip();
    let (measurements, now) = (measurements.into_pyobject(py)?, Instant::now());
    let ages = Vec::from_iter(starts.into_iter().map(|start| (now - start).as_secs_f64()));
    observer.sink.call1(py, (ages, measurements)).map(drop)
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Passes the measurements of later calls to `sink`, or with `None` stops doing so.
#[pyfunction]
pub fn observe_calls(sink: Option<Py<PyAny>>) {
    IS_OBSERVING.store(sink.is_some(), Ordering::Relaxed);
    let observer = sink.map(|sink| Arc::new(Observer { sink, variants: Mutex::default() }));
    let earlier = std::mem::replace(&mut *locked(&CURRENT), observer);
    drop(earlier);
}

/// Writes a profile's timeline. On failure, a file already at `path` stays as it was.
#[pyfunction]
pub fn write_text(path: std::path::PathBuf, text: &str) -> PyResult<()> {
    stencil_driver::files::write_text(&path, text)
        .map_err(|error| pyo3::exceptions::PyOSError::new_err(error.to_string()))
}

pub struct Observer {
    sink: Py<PyAny>,
    /// The variants so far, by the address of their code.
    variants: Mutex<HashMap<usize, Seen>>,
}

/// The bytes that a call has only to read, only to write, and to update.
type Traffic = (u64, u64, u64);

struct Seen {
    /// The variant's code, which is held so that no other gets its address.
    _code: Arc<Executable>,
    /// The traffic for each set of integers and ranges among the arguments.
    traffic: HashMap<Vec<i64>, Option<Traffic>>,
}

/// The fields that each kernel writes with its file and line, and each obstacle's cause with its advice.
type Findings = (Vec<(String, Option<(String, u32)>)>, Vec<(&'static str, String)>);

/// The measurement of one call, which becomes a dict.
#[derive(Default, IntoPyObject)]
struct Measurement {
    name: String,
    target: &'static str,
    threads: Option<usize>,
    /// A number that tells this variant's code from all others, or 0 for the interpreter.
    variant: usize,
    /// The seconds until the code was ready, those that it ran for, and those that the profile then took itself.
    waiting: f64,
    running: f64,
    analysing: f64,
    kernel_seconds: Vec<f64>,
    traffic: Option<Traffic>,
    /// What is known about the variant. Only the measurement of its first call has this.
    findings: Option<Findings>,
}

impl Observer {
    pub fn current() -> Option<Arc<Self>> {
        is_profiling().then(|| locked(&CURRENT).clone())?
    }

    /// Measures a call on `target`, and returns its seconds. `run` makes the call, and returns its seconds and those of each kernel.
    pub fn measure(
        &self,
        compiled: &Compiled,
        (target, threads): (&'static str, Option<usize>),
        args: &[Arg],
        run: impl FnOnce() -> stencil_mlir::Result<(f64, Vec<f64>)>,
    ) -> stencil_mlir::Result<f64> {
        let start = Instant::now();
        let code = (target != "interpreter").then(|| compiled.prepare(args)).transpose()?;
        let waiting = start.elapsed().as_secs_f64();
        let (running, kernel_seconds) = run()?;
        let name = compiled.program().signature().name.clone();
        let mut measurement =
            Measurement { name, target, threads, waiting, running, kernel_seconds, ..Measurement::default() };
        if let Some(code) = code {
            self.analyse(compiled, code, args, &mut measurement);
        }
        measurement.analysing = start.elapsed().as_secs_f64() - waiting - running;
        PENDING.with_borrow_mut(|pending| pending.push((start, measurement)));
        Ok(running)
    }

    /// Adds what the compiler knows about the call. The call has succeeded, so an analysis that fails is left out.
    fn analyse(&self, compiled: &Compiled, code: Arc<Executable>, args: &[Arg], measurement: &mut Measurement) {
        measurement.variant = Arc::as_ptr(&code) as usize;
        let mut variants = locked(&self.variants);
        let seen = variants.entry(measurement.variant).or_insert_with(|| {
            measurement.findings = Some(findings(diagnose(compiled, args).unwrap_or_default()));
            Seen { _code: code, traffic: HashMap::new() }
        });
        let domain = domain(args);
        if seen.traffic.len() < MOST_DOMAINS && !seen.traffic.contains_key(&domain) {
            let traffic = compulsory_traffic(compiled.program(), args).ok();
            seen.traffic
                .insert(domain.clone(), traffic.map(|traffic| (traffic.read, traffic.written, traffic.updated)));
        }
        measurement.traffic = seen.traffic.get(&domain).copied().flatten();
    }
}

fn findings(Diagnosis { kernels, obstacles }: Diagnosis) -> Findings {
    (
        kernels.into_iter().map(|(outputs, place)| (outputs, place.map(|place| (place.file, place.line)))).collect(),
        obstacles.into_iter().map(|obstacle| (obstacle.cause, obstacle.advice)).collect(),
    )
}

/// Returns the numbers that decide which points a call computes.
fn domain(args: &[Arg]) -> Vec<i64> {
    let mut numbers = Vec::new();
    for arg in args {
        match arg {
            Arg::Scalar(value) => numbers.extend(value.to_i64()),
            Arg::Field(view) => numbers.extend(view.axes().iter().flat_map(|axis| [axis.start, axis.end])),
            Arg::Table(table) => numbers.push(table.rows() as i64),
        }
    }
    numbers
}
