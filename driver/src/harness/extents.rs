//! How long each dimension is, and in which order a field's dimensions lie in memory.

use std::collections::BTreeMap;

use stencil_runtime::ParamKind;
use stencil_runtime::mesh::{Location, Mesh};

use super::{BindError, Layout, Result, Setup};
use crate::{DimKind, Program};

/// The size of a structured horizontal axis, and of any other dimension, that nothing else decides.
const HORIZONTAL_SIZE: usize = 32;
const OTHER_SIZE: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub size: i64,
    /// Whether the mesh or a table decides it. Otherwise a field may have a halo beyond it.
    pub is_fixed: bool,
    kind: DimKind,
}

/// An extent for every dimension that a program declares.
#[derive(Clone, Debug)]
pub(super) struct Extents(BTreeMap<String, Extent>);

impl Extents {
    pub fn new(program: &Program, mesh: &Mesh, setup: &Setup) -> Result<Self> {
        if let Some(unknown) = setup.sizes.keys().find(|dim| !program.dims().contains_key(*dim)) {
            let known = Vec::from_iter(program.dims().keys().map(String::as_str)).join(", ");
            return Err(BindError::Setup(format!("the program has no dimension {unknown}; it has {known}")));
        }
        let extent = |(dim, &kind): (&String, &DimKind)| {
            let fixed = fixed_size(program, mesh, dim);
            let size = match (fixed, setup.sizes.get(dim).copied()) {
                (Some(fixed), Some(asked)) if fixed != asked => {
                    return Err(BindError::Setup(format!(
                        "{dim} has size {fixed} on this mesh, and cannot be {asked}"
                    )));
                }
                (Some(size), _) | (_, Some(size)) => size,
                _ if let Some(full) = program.full_levels(dim) => {
                    setup.sizes.get(full).unwrap_or(&setup.levels).saturating_add(1)
                }
                _ if kind == DimKind::Vertical => setup.levels,
                _ if kind == DimKind::Horizontal => HORIZONTAL_SIZE,
                _ => OTHER_SIZE,
            };
            let size = size.try_into().map_err(|_| BindError::Setup(format!("{dim} cannot have size {size}")))?;
            Ok((dim.clone(), Extent { size, is_fixed: fixed.is_some(), kind }))
        };
        program.dims().iter().map(extent).collect::<Result<_>>().map(Self)
    }

    /// For arguments that come with their own sizes.
    pub fn unknown(program: &Program) -> Self {
        Self(
            program
                .dims()
                .iter()
                .map(|(dim, &kind)| (dim.clone(), Extent { size: 0, is_fixed: false, kind }))
                .collect(),
        )
    }

    pub fn get(&self, dim: &str) -> Option<Extent> {
        self.0.get(dim).copied()
    }

    /// For a dimension in the signature, which the verifier has seen declared.
    pub fn of(&self, dim: &str) -> Extent {
        self.0[dim]
    }

    /// The axes of a field over `dims`, from the outermost to the contiguous one.
    pub fn order(&self, dims: &[String], layout: Layout) -> Vec<usize> {
        let is = |axis: usize, kind| self.of(&dims[axis]).kind == kind;
        let mut order = Vec::from_iter(0..dims.len());
        match layout {
            Layout::K => order.sort_by_key(|&axis| is(axis, DimKind::Vertical)),
            Layout::Horizontal => {
                order.reverse();
                order.sort_by_key(|&axis| is(axis, DimKind::Horizontal));
            }
        }
        order
    }
}

fn fixed_size(program: &Program, mesh: &Mesh, dim: &str) -> Option<usize> {
    let width = program.signature().params.iter().find_map(|param| match &param.kind {
        ParamKind::Table { local, width, .. } if local == dim => Some(*width),
        _ => None,
    });
    let on_mesh = || Location::from_dim(dim).map(|location| mesh.size(location));
    width.or_else(on_mesh).or_else(|| mesh.table(dim).ok().map(|table| table.width()))
}
