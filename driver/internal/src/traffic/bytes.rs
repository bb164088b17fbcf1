//! Adds up the bytes of the elements that a call reads and writes. Memory that several fields share counts once.

use std::ops::Range;

use stencil_runtime::triad::Traffic;
use stencil_runtime::{Arg, Axis, DType, FieldView, Param, ParamKind, Signature, Variant, address_of, span_of};

use super::needs::Uses;
use super::points::{Points, set_bit};
use super::space::Space;

/// A field with the points that are read in it, and those that are written.
struct Used<'a> {
    view: &'a FieldView<'a>,
    dims: &'a [Option<usize>],
    points: [Points<'a>; 2],
    /// The addresses from the first byte of it and its aliases to the last.
    span: Range<i64>,
}

pub fn add_up(space: &Space, args: &[Arg], variant: &Variant, uses: Uses) -> Traffic {
    let (mut traffic, mut fields) = (Traffic::default(), Vec::new());
    for (param, arg) in args.iter().enumerate().filter(|&(param, _)| variant.params[param].view == param) {
        let (dims, mut held) = (&space.axes[param], Points::none(space, space.dims_of(param)));
        let aliases = || args.iter().zip(&variant.params).filter(|(_, facts)| facts.view == param).map(|(arg, _)| arg);
        if !(uses.read.contains_key(&param) || uses.written.contains_key(&param)) {
            continue;
        }
        for alias in aliases() {
            let ranges = dims.iter().zip(ranges(alias)).filter_map(|(dim, range)| Some(((*dim)?, range)));
            held.add(&Points::within(space, held.dims, &Vec::from_iter(ranges)));
        }
        let points = [&uses.read, &uses.written]
            .map(|all| all.get(&param).map_or_else(|| Points::none(space, held.dims), |used| held.clone().and(used)));
        match (arg, aliases().filter_map(span).reduce(hull)) {
            (Arg::Field(view), Some(span)) => fields.push(Used { view, dims, points, span }),
            _ => traffic.read += points[0].count() * DType::I32.size() as u64,
        }
    }
    fields.sort_by_key(|field| field.span.start);
    let mut rest = &fields[..];
    while let Some(first) = rest.first() {
        let (mut span, mut count) = (first.span.clone(), 1);
        while let Some(next) = rest.get(count).filter(|next| next.span.start < span.end) {
            (span, count) = (hull(span, next.span.clone()), count + 1);
        }
        let [read, written, both] = if count == 1 && !repeats_elements(first.view) {
            by_point(first)
        } else {
            by_address(&rest[..count], span)
        };
        traffic.read += read - both;
        traffic.written += written - both;
        traffic.updated += both;
        rest = &rest[count..];
    }
    traffic
}

/// Returns the bytes that a call would move if it needed all of each argument.
pub fn of_whole_arguments(signature: &Signature, args: &[Arg]) -> f64 {
    let bytes = |(param, arg): (&Param, &Arg)| {
        let per_element = match param.kind {
            ParamKind::Field { dtype, read, written, .. } => dtype.size() * (usize::from(read) + usize::from(written)),
            ParamKind::Table { .. } => DType::I32.size(),
            ParamKind::Scalar { .. } => 0,
        };
        ranges(arg).into_iter().fold(per_element as f64, |bytes, range| bytes * range.count() as f64)
    };
    signature.params.iter().zip(args).map(bytes).sum()
}

/// Returns the bytes that are read, those that are written, and those that are both.
fn by_point(Used { view, points: [read, written], .. }: &Used) -> [u64; 3] {
    [read, written, &read.clone().and(written)].map(|points| points.count() * view.dtype().size() as u64)
}

/// Like [`by_point`], for fields that may share memory within the addresses `span`.
fn by_address(fields: &[Used], span: Range<i64>) -> [u64; 3] {
    let unit = fields.iter().map(|field| field.view.dtype().size()).min().unwrap_or(1);
    let [read, written] = [0, 1].map(|side| {
        let mut units = vec![0; (span.end - span.start) as usize / unit / u64::BITS as usize + 1];
        for Used { view, dims, points, .. } in fields {
            let (size, mut position) = (view.dtype().size(), Vec::from_iter(view.axes().iter().map(|axis| axis.start)));
            points[side].for_each(|place| {
                position.iter_mut().zip(*dims).for_each(|(at, dim)| *at = dim.map_or(*at, |dim| place[dim]));
                let first = (address_of(view, &position) as i64 - span.start) as usize / unit;
                (first..first + size / unit).for_each(|bit| set_bit(&mut units, bit));
            });
        }
        units
    });
    let both = read.iter().zip(&written).map(|(read, written)| read & written).collect();
    [read, written, both].map(|units| units.iter().map(|word| u64::from(word.count_ones()) * unit as u64).sum())
}

fn ranges(arg: &Arg) -> Vec<Range<i64>> {
    match arg {
        Arg::Field(view) => view.axes().iter().map(|axis| axis.range()).collect(),
        Arg::Table(table) => vec![0..table.rows() as i64, 0..table.width() as i64],
        Arg::Scalar(_) => Vec::new(),
    }
}

/// Returns the addresses from a field's first byte to its last, or `None` if the argument has none.
fn span(arg: &Arg) -> Option<Range<i64>> {
    let Arg::Field(view) = arg else { return None };
    Some(span_of(view)).filter(|span| !span.is_empty()).map(|span| span.start as i64..span.end as i64)
}

fn hull(a: Range<i64>, b: Range<i64>) -> Range<i64> {
    a.start.min(b.start)..a.end.max(b.end)
}

/// Returns whether two axes that have strides may lead to the same element, as in a sliding window.
fn repeats_elements(view: &FieldView) -> bool {
    let mut axes = view.axes().to_vec();
    if let Some(blocks) = view.blocks() {
        let count = (axes[blocks.axis].end - 1) / blocks.size + 1;
        axes[blocks.axis] = Axis::new(0..blocks.size, axes[blocks.axis].stride);
        axes.push(Axis::new(0..count, blocks.stride));
    }
    axes.retain(|axis| axis.stride != 0 && axis.extent() > 1);
    axes.sort_by_key(|axis| axis.stride.unsigned_abs());
    axes.windows(2).any(|pair| pair[0].stride.unsigned_abs() * pair[0].extent() > pair[1].stride.unsigned_abs())
}
