//! Turns the C interface's description of an array into a field view.

use smallvec::SmallVec;
use stencil_runtime::aot::MAX_RANK;
use stencil_runtime::{Axis, DType, FieldView, Memory};

use crate::blocks::blocking_among;

/// The element types in the order of C's `stencil_type`, whose values start at 1 so that a zeroed field is refused.
const TYPES: [DType; 7] = [DType::Bool, DType::I8, DType::I16, DType::I32, DType::I64, DType::F32, DType::F64];
/// The rank that the Fortran module passes for an array of assumed size, or with too many dimensions.
const UNKNOWN_SHAPE: i32 = -1;
/// The rank that the Fortran module passes if an array's lower bounds are not one per dimension.
const WRONG_BOUNDS: i32 = -2;

/// The `stencil_field` of `stencil_mlir.h`.
#[derive(Clone)]
#[repr(C)]
pub struct Field {
    data: *mut u8,
    dtype: i32,
    rank: i32,
    /// The start, end and stride of each axis.
    axes: [[i64; 3]; MAX_RANK],
}

impl Field {
    /// Describes the memory of `view` with these axes. Returns `None` if they are too many.
    pub fn describing(view: &FieldView, axes: &[Axis]) -> Option<Self> {
        let dtype = TYPES.iter().position(|&dtype| dtype == view.dtype())? as i32 + 1;
        let mut field = Self { data: view.as_ptr(), dtype, rank: axes.len() as i32, axes: [[0; 3]; MAX_RANK] };
        let own = field.axes.get_mut(..axes.len())?;
        own.iter_mut().zip(axes).for_each(|(own, axis)| *own = [axis.start, axis.end, axis.stride]);
        Some(field)
    }

    /// Returns a view of the argument `name`, with one axis for each of `dims`. If the array has more axes and this
    /// thread has said that one of `dims` lies in blocks, the view joins that dimension's two axes. Otherwise extra
    /// axes with a single position are dropped. An error's text completes the message "argument `name` ...".
    ///
    /// # Safety
    /// For `'a`, the field must describe elements in `memory` that are as `FieldView::from_raw_parts` demands.
    pub unsafe fn view<'a>(
        &self,
        name: &str,
        dims: &[String],
        memory: Memory,
        writable: bool,
    ) -> Result<FieldView<'a>, String> {
        let (dtype, mut axes) = self.describe()?;
        let blocking = (axes.len() > dims.len()).then(|| blocking_among(dims)).flatten();
        if let Some((blocked, blocking)) = blocking {
            axes = blocking.arrange(name, (dims, blocked), &axes)?;
        } else {
            drop_single_axes(&mut axes, dims.len()).ok_or_else(|| self.too_many_axes(dims))?;
        }
        // SAFETY: the caller vouches for the elements, and these axes address the same ones.
        let view = unsafe { FieldView::from_raw_parts(self.data, dtype, &axes, memory, writable) };
        let Some((blocked, blocking)) = blocking else { return Ok(view) };
        view.in_blocks(blocked, dims.len(), blocking.count).map_err(|error| format!("is refused: {error}"))
    }

    /// Returns a read-only view of host memory with the array's own axes.
    ///
    /// # Safety
    /// For `'a`, the field must describe readable elements in host memory.
    pub unsafe fn host_view<'a>(&self) -> Result<FieldView<'a>, String> {
        let (dtype, axes) = self.describe()?;
        // SAFETY: the caller vouches for the elements.
        Ok(unsafe { FieldView::from_raw_parts(self.data, dtype, &axes, Memory::Host, false) })
    }

    /// Returns the type of the elements and the array's axes, or what is wrong with the description.
    #[inline]
    fn describe(&self) -> Result<(DType, Axes), String> {
        let dtype = TYPES.get((self.dtype as usize).wrapping_sub(1));
        let dtype = *dtype.ok_or_else(|| format!("has the type {}, which is no stencil_type", self.dtype))?;
        let given = self.axes.get(..self.rank as usize).ok_or_else(|| match self.rank {
            UNKNOWN_SHAPE => "has an assumed size, or too many dimensions".to_owned(),
            WRONG_BOUNDS => "needs one lower bound for each of its dimensions".to_owned(),
            rank => format!("has the rank {rank}, which is not 0 to {MAX_RANK}"),
        })?;
        let mut axes = Axes::new();
        for &[start, end, stride] in given {
            // The stride of an axis with one position is arbitrary, so it must not rule out the specialised code.
            axes.push(Axis::new(start..end, if end > start.saturating_add(1) { stride } else { 1 }));
        }
        if self.data.is_null() && axes.iter().all(|axis| axis.extent() > 0) {
            return Err("has no data".to_owned());
        }
        Ok((dtype, axes))
    }

    #[cold]
    fn too_many_axes(&self, dims: &[String]) -> String {
        let extent = |&[start, end, _]: &[i64; 3]| Axis::new(start..end, 1).extent();
        let (shape, dims) = (Vec::from_iter(self.axes[..self.rank as usize].iter().map(extent)), dims.join(", "));
        format!("has the shape {shape:?}, but its dimensions are ({dims}); for blocks, call stencil_set_blocks first")
    }
}

type Axes = SmallVec<[Axis; MAX_RANK]>;

/// Drops axes with a single position, from the last on, until at most `rank` are left. Returns `None` if too few have
/// one.
#[inline]
fn drop_single_axes(axes: &mut Axes, rank: usize) -> Option<()> {
    while axes.len() > rank {
        axes.remove(axes.iter().rposition(|axis| axis.extent() == 1)?);
    }
    Some(())
}
