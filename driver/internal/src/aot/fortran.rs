//! Generates a library's Fortran module. It ships as source, because compilers share neither module files nor array
//! descriptors.

use stencil_runtime::aot::MAX_RANK;
use stencil_runtime::{DType, Param, ParamKind, Signature};

use super::names::{BOUNDS_ENDING, describe, identifiers, sanitize};

pub const SHARED_MODULE: &str = include_str!("../../../../runtime/capi/include/stencil_mlir.f90");

/// The Fortran type of each element type, in the order of the C enum `stencil_type`.
const TYPES: [(DType, &str); 7] = [
    (DType::Bool, "logical(c_bool)"),
    (DType::I8, "integer(c_int8_t)"),
    (DType::I16, "integer(c_int16_t)"),
    (DType::I32, "integer(c_int32_t)"),
    (DType::I64, "integer(c_int64_t)"),
    (DType::F32, "real(c_float)"),
    (DType::F64, "real(c_double)"),
];
/// The column at which lists are continued on a new line, well within Fortran's limit of 132.
const WIDTH: usize = 110;
/// How many more axes an array may have than the program's field of highest rank. They count blocks, or have size 1.
const SPARE_AXES: usize = 2;

fn fortran_type(dtype: DType) -> &'static str {
    TYPES.iter().find(|(known, _)| *known == dtype).map_or("", |(_, name)| name)
}

pub struct Dummy<'a> {
    pub name: String,
    pub param: &'a Param,
    /// Whether the parameter is a position or a size. Those are default integers, as a model's loop bounds are.
    pub is_index: bool,
    /// Whether a field has an optional argument for its lower bounds.
    pub takes_bounds: bool,
}

impl Dummy<'_> {
    pub fn bounds(&self) -> Option<String> {
        (self.takes_bounds && matches!(self.param.kind, ParamKind::Field { .. }))
            .then(|| format!("{}{BOUNDS_ENDING}", self.name))
    }

    /// `attributes` are those besides the type and `target`, such as `intent(in)`.
    pub fn declaration(&self, attributes: &str) -> String {
        let name = &self.name;
        let declaration = match self.param.kind {
            ParamKind::Field { dtype, .. } => format!("{}, {attributes}, target :: {name}(..)", fortran_type(dtype)),
            ParamKind::Table { .. } => format!("type(stencil_table), {attributes} :: {name}"),
            ParamKind::Scalar { .. } if self.is_index => format!("integer, {attributes} :: {name}"),
            ParamKind::Scalar { dtype: DType::Bool } => format!("logical, {attributes} :: {name}"),
            ParamKind::Scalar { dtype } => format!("{}, {attributes} :: {name}", fortran_type(dtype)),
        };
        let (line, comment) = (format!("    {declaration}"), describe(self.param));
        match self.param.kind {
            ParamKind::Scalar { .. } => format!("{line}\n"),
            _ if line.len() + comment.len() > WIDTH => format!("    ! {comment}\n{line}\n"),
            _ => format!("{line}  ! {comment}\n"),
        }
    }

    /// Returns the statement that fills in argument `number`.
    pub fn assignment(&self, number: usize, with_bounds: bool) -> String {
        let name = self.name.clone();
        let (function, inputs) = match self.param.kind {
            ParamKind::Field { dtype, .. } => {
                (format!("stencil_{dtype}"), [name].into_iter().chain(self.bounds().filter(|_| with_bounds)).collect())
            }
            ParamKind::Scalar { dtype } if !dtype.is_float() && dtype != DType::Bool => {
                ("stencil_value".to_owned(), vec![format!("int({name}, c_int64_t)")])
            }
            _ => ("stencil_value".to_owned(), vec![name]),
        };
        list(&format!("    stencil_arguments({}) = {function}(", number + 1), inputs, ")")
    }
}

/// Returns the source of the module. `is_index` tells for each parameter whether its type is MLIR's `index`.
pub fn module(name: &str, signature: &Signature, is_index: &[bool]) -> String {
    let dummies = identifiers(name, &signature.params, &[]).into_iter().zip(&signature.params).zip(is_index);
    let dummies =
        Vec::from_iter(dummies.map(|((name, param), &is_index)| Dummy { name, param, is_index, takes_bounds: true }));
    let (about, procedures) =
        (format!("stencil program {}", sanitize(&signature.name)), [run(name, &dummies), compare(name, &dummies)]);
    module_with(name, &about, ["run", "compare"], &procedures.join("\n"), &signature.params)
}

/// Returns the source of a module with two public `procedures`, whose names have these endings, and with those that
/// describe the fields among `params`.
pub fn module_with(name: &str, about: &str, [first, second]: [&str; 2], procedures: &str, params: &[Param]) -> String {
    let fields = || {
        params.iter().filter_map(|param| match &param.kind {
            ParamKind::Field { dims, dtype, .. } => Some((dims.len(), *dtype)),
            _ => None,
        })
    };
    let most_axes = (fields().map(|(rank, _)| rank).max().unwrap_or(0) + SPARE_AXES).min(MAX_RANK);
    let used = (1..).zip(TYPES).filter(|(_, (dtype, _))| fields().any(|field| field.1 == *dtype));
    let describers: String = used.map(|(number, (dtype, _))| describer(number, dtype, most_axes)).collect();
    format!(
        r#"! The {about}. Written by stencil-compile.
module mo_{name}
  use, intrinsic :: iso_c_binding
  use stencil_mlir
  implicit none
  private
  public :: {name}_{first}
  public :: {name}_{second}

  interface
    type(c_ptr) function stencil_program() bind(c, name="{name}_program")
      import :: c_ptr
    end function
  end interface

contains

{procedures}{describers}
end module
"#
    )
}

fn run(name: &str, dummies: &[Dummy]) -> String {
    let bounds = Vec::from_iter(dummies.iter().filter_map(Dummy::bounds));
    let names = dummies.iter().map(|dummy| dummy.name.clone()).chain(["status", "verify"].map(String::from));
    let head = list(&format!("  subroutine {name}_run("), names.chain(bounds.clone()).collect(), ")");
    let declarations: String = dummies
        .iter()
        .map(|dummy| dummy.declaration(if dummy.param.is_written() { "intent(inout)" } else { "intent(in)" }))
        .collect();
    let bounds: String =
        bounds.iter().map(|name| format!("    integer, intent(in), optional :: {name}(:)\n")).collect();
    let assignments: String =
        dummies.iter().enumerate().map(|(number, dummy)| dummy.assignment(number, true)).collect();
    let count = dummies.len();
    format!(
        "  ! Index 1 is position 0. An array with other lower bounds says so: a{BOUNDS_ENDING}=lbound(a).
{head}{declarations}    integer, intent(out), optional :: status
    type(stencil_check), intent(inout), optional :: verify
{bounds}    type(stencil_argument) :: stencil_arguments({count})
{assignments}    call stencil_invoke(stencil_program(), stencil_arguments, verify, status)
  end subroutine
"
    )
}

fn compare(name: &str, dummies: &[Dummy]) -> String {
    let outputs = Vec::from_iter(dummies.iter().filter(|dummy| dummy.param.is_written()));
    let names = outputs.iter().map(|dummy| dummy.name.clone());
    let all = ["check".to_owned()].into_iter().chain(names.clone()).chain(["status".to_owned()]);
    let head = list(&format!("  subroutine {name}_compare("), all.collect(), ")");
    let declarations: String = outputs.iter().map(|dummy| dummy.declaration("intent(in)")).collect();
    let assignments: String =
        outputs.iter().enumerate().map(|(number, dummy)| dummy.assignment(number, false)).collect();
    let (count, quoted) = (outputs.len(), names.map(|name| format!("\"{name}\"")).collect());
    let start = "    call stencil_finish_check(stencil_program(), stencil_arguments, [character(63) :: ";
    let finish = list(start, quoted, "], check, status)");
    format!(
        "  ! After a run with verify=check and the model's own loops, compares the two results.
{head}    type(stencil_check), intent(inout) :: check
{declarations}    integer, intent(out), optional :: status
    type(stencil_argument) :: stencil_arguments({count})
{assignments}{finish}  end subroutine
"
    )
}

/// Returns the procedures that find the address and strides of an array of one type and any rank.
///
/// nvfortran has no `select rank`, no `rank()` before 25.1, and no C descriptors. But a compiler uses the same
/// descriptor for arrays of assumed rank and of assumed shape, so the array is passed to a procedure of its own rank
/// through a procedure pointer. The rank is the size of `lbound`, since `shape` ignores that descriptor in the
/// open-source relatives of nvfortran.
fn describer(number: usize, dtype: DType, most_axes: usize) -> String {
    let (element, bytes) = (fortran_type(dtype), dtype.size());
    let case =
        |axes| format!("    if (axes == {axes}) call c_f_procpointer(c_funloc(stencil_{dtype}_{axes}), locate)\n");
    let cases = String::from_iter((1..=most_axes).map(case));
    let locators = String::from_iter((1..=most_axes).map(|axes| locator(dtype, axes)));
    format!(
        "
  type(stencil_argument) function stencil_{dtype}(array, lower)
    {element}, intent(in), target :: array(..)
    integer, intent(in), optional :: lower(:)
    abstract interface
      subroutine locator(array, extents, at)
        use, intrinsic :: iso_c_binding
        {element}, intent(in), target :: array(..)
        integer(c_int64_t), intent(in) :: extents(15)
        type(c_ptr), intent(inout) :: at(0:{MAX_RANK})
      end subroutine
    end interface
    procedure(locator), pointer :: locate
    integer(c_int64_t) :: extents(15)
    type(c_ptr) :: at(0:{MAX_RANK})
    integer :: axes, axis
    axes = size(lbound(array))
    do axis = 1, axes
      extents(axis) = size(array, axis, c_int64_t)
    end do
    nullify (locate)
{cases}    at = c_null_ptr
    if (axes == 0) at(0) = c_loc(array)
    if (associated(locate) .and. all(extents(:axes) > 0)) call locate(array, extents, at)
    stencil_{dtype} = stencil_array({number}, {bytes}, extents(:axes), at, lower)
  end function
{locators}"
    )
}

/// Returns a procedure that finds the addresses of an array's first element and of the next one along each of `axes`
/// axes. The procedure finds none if it sees other extents than its caller did, so the call is refused on a compiler
/// whose descriptors for assumed rank and assumed shape differ.
fn locator(dtype: DType, axes: usize) -> String {
    let address = |moved: usize| {
        let index = |axis| if axis == moved { format!("min(extents({axis}), 2_c_int64_t)") } else { "1".to_owned() };
        format!("c_loc(array({}))", Vec::from_iter((1..=axes).map(index)).join(", "))
    };
    let addresses = String::from_iter((0..=axes).map(|moved| format!("    at({moved}) = {}\n", address(moved))));
    let (element, dims) = (fortran_type(dtype), vec![":"; axes].join(", "));
    format!(
        "
  subroutine stencil_{dtype}_{axes}(array, extents, at)
    {element}, intent(in), target :: array({dims})
    integer(c_int64_t), intent(in) :: extents(15)
    type(c_ptr), intent(inout) :: at(0:{MAX_RANK})
    if (any(shape(array, c_int64_t) /= extents(:{axes}))) return
{addresses}  end subroutine
"
    )
}

/// Returns a statement that lists `items`, continued over as many lines as it takes.
pub fn list(start: &str, items: Vec<String>, end: &str) -> String {
    let indent = " ".repeat(start.len() - start.trim_start().len() + 4);
    let (mut text, mut line) = (String::new(), start.to_owned());
    for (number, item) in items.iter().enumerate() {
        if line.len() + item.len() > WIDTH {
            text += &format!("{} &\n", std::mem::replace(&mut line, indent.clone()).trim_end());
        }
        line += &format!("{item}{}", if number + 1 < items.len() { ", " } else { "" });
    }
    format!("{text}{line}{end}\n")
}
