//! Sums up the remarks that the passes make under the option `explain`, and words them for a reader.

use crate::{Diagnostic, Program};

/// What the remark on one kernel says.
pub(crate) struct KernelRemark<'a> {
    pub remark: &'a Diagnostic,
    /// The names of the fields that the kernel writes.
    pub outputs: &'a str,
    pub temporaries: usize,
    bytes_per_point: usize,
}

impl<'a> KernelRemark<'a> {
    pub fn all_in(remarks: &'a [Diagnostic]) -> Vec<Self> {
        remarks.iter().filter_map(Self::parse).collect()
    }

    fn parse(remark: &'a Diagnostic) -> Option<Self> {
        let (_, rest) = remark.message.strip_prefix("kernel ")?.split_once(" writes ")?;
        let (outputs, figures) = rest.rsplit_once("; ")?;
        let figure = |label| figures.split_once(label)?.1.split([',', ' ']).next()?.parse().ok();
        let (temporaries, bytes_per_point) = (figure("full-size temporaries: ")?, figure("bytes a point: ")?);
        Some(Self { remark, outputs, temporaries, bytes_per_point })
    }
}

/// Returns `count` with a noun in the right number.
pub(crate) fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// Returns a summary of the remarks on `program`, followed by the remarks themselves.
pub fn render(program: &Program, remarks: &[Diagnostic]) -> String {
    let kernels = KernelRemark::all_in(remarks);
    let temporaries = kernels.iter().map(|kernel| kernel.temporaries).sum();
    let mut lines = vec![format!(
        "`{}` runs as {}, with {}. It moves about {} bytes of memory for each point.",
        program.signature().name,
        counted(kernels.len(), "kernel", "kernels"),
        counted(temporaries, "full-size temporary", "full-size temporaries"),
        kernels.iter().map(|kernel| kernel.bytes_per_point).sum::<usize>(),
    )];
    for (verb, meaning) in [
        ("inlined", "computed again for each read"),
        ("tiled", "computed once for each tile, and kept in the cache"),
        ("materialized", "computed once, and stored in a temporary"),
        ("copied", "saved in a temporary before being overwritten"),
    ] {
        let count = remarks.iter().filter(|remark| remark.message.starts_with(verb)).count();
        lines.extend((count > 0).then(|| format!("{} {verb}: {meaning}.", counted(count, "value is", "values are"))));
    }
    if remarks.iter().any(has_costs) {
        lines.push("A cost of 10 additions means the time that 10 floating-point additions would take.".to_owned());
    }
    lines.push(String::new());
    for remark in remarks {
        let unit = if has_costs(remark) { " (in additions)" } else { "" };
        lines.push(Diagnostic { message: format!("{}{unit}", remark.message), ..remark.clone() }.to_string());
    }
    lines.join("\n")
}

fn has_costs(remark: &Diagnostic) -> bool {
    remark.message.contains("a point costs")
}
