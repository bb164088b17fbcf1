//! The settings by which a thread says that its arrays lie in blocks, and which of an array's axes is which.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};

use smallvec::SmallVec;
use stencil_runtime::Axis;
use stencil_runtime::aot::MAX_RANK;

use crate::status::{Failure, Result, guard};

/// The words that stand in a list of axes for the positions in a block, for the blocks, and for the next of a field's
/// other dimensions.
const WITHIN: &str = "nproma";
const ACROSS: &str = "nblks";
const NEXT: &str = ":";

/// How the arrays along one dimension are cut.
#[derive(Clone, Copy)]
pub struct Blocking {
    pub nproma: i64,
    /// The number of positions that are in use.
    pub count: i64,
}

thread_local! {
    static BLOCKINGS: RefCell<BTreeMap<String, Blocking>> = const { RefCell::new(BTreeMap::new()) };
    /// The axes of each argument for which the caller has listed them.
    static AXES: RefCell<BTreeMap<String, Vec<String>>> = const { RefCell::new(BTreeMap::new()) };
}

/// Returns the number of the first of `dims` that this thread has said to lie in blocks, and how it does.
pub fn blocking_among(dims: &[String]) -> Option<(usize, Blocking)> {
    BLOCKINGS.with_borrow(|known| dims.iter().enumerate().find_map(|(number, dim)| Some((number, *known.get(dim)?))))
}

impl Blocking {
    /// Returns the axes of the array `name` in the order of `dims`, followed by the one that counts the blocks. The
    /// dimension number `blocked` lies in blocks. An error's text completes the message "argument `name` ...".
    pub fn arrange(
        self,
        name: &str,
        (dims, blocked): (&[String], usize),
        given: &[Axis],
    ) -> std::result::Result<SmallVec<[Axis; MAX_RANK]>, String> {
        let listed = AXES.with_borrow(|known| known.get(name).map(|words| places(words, dims, blocked)));
        let places = listed.transpose()?.unwrap_or_else(|| (0..=dims.len()).collect());
        let nblks = (self.count as u64).div_ceil(self.nproma as u64);
        let wanted = |place: usize| match place {
            _ if place == blocked => Some(self.nproma as u64),
            _ if place == dims.len() => Some(nblks),
            _ => None,
        };
        let fits = |(&place, axis): (&usize, &Axis)| wanted(place).is_none_or(|extent| axis.extent() == extent);
        if given.len() != places.len() || self.count > 0 && !places.iter().zip(given).all(fits) {
            let word = |&place: &usize| match wanted(place) {
                Some(extent) => format!("{} = {extent}", if place == blocked { WITHIN } else { ACROSS }),
                None => dims[place].clone(),
            };
            let (shape, words) =
                (Vec::from_iter(given.iter().map(Axis::extent)), Vec::from_iter(places.iter().map(word)));
            return Err(format!(
                "has the shape {shape:?}, but its axes must be ({}); stencil_set_axes gives them another order",
                words.join(", ")
            ));
        }
        let mut axes = SmallVec::<[Axis; MAX_RANK]>::from_slice(given);
        places.iter().zip(given).for_each(|(&place, &axis)| axes[place] = axis);
        if (axes[blocked].start, axes[dims.len()].start) != (0, 0) {
            return Err(format!("must start at position 0 along {WITHIN} and {ACROSS}"));
        }
        Ok(axes)
    }
}

/// Returns the number in `dims` of the dimension that each of `words` stands for. The blocks come after all of `dims`.
fn places(
    words: &[String],
    dims: &[String],
    blocked: usize,
) -> std::result::Result<SmallVec<[usize; MAX_RANK]>, String> {
    let mut unnamed = (0..dims.len()).filter(|&place| place != blocked && !words.contains(&dims[place]));
    let place = |word: &String| match word.as_str() {
        WITHIN => Some(blocked),
        ACROSS => Some(dims.len()),
        NEXT => unnamed.next(),
        _ => dims.iter().position(|dim| dim == word),
    };
    let places: Option<SmallVec<_>> = words.iter().map(place).collect();
    let is_complete =
        |places: &SmallVec<_>| places.len() == dims.len() + 1 && (0..=dims.len()).all(|place| places.contains(&place));
    places.filter(is_complete).ok_or_else(|| {
        let (dims, words) = (dims.join(", "), words.join(", "));
        format!("has the dimensions ({dims}), which do not fit the axes ({words}) from stencil_set_axes")
    })
}

/// Reads the C string that was passed as the argument `name`.
///
/// # Safety
/// `text` must be null or a C string.
unsafe fn read(name: &str, text: *const c_char) -> Result<String> {
    // SAFETY: `text` is not null here, so the caller vouches that it is a C string.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned());
    text.ok_or_else(|| Failure::of_argument(name, "is null"))
}

/// Splits a list at commas and spaces. It may stand in parentheses, as a Fortran shape does.
fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split(|letter: char| letter.is_whitespace() || ",()".contains(letter)).filter(|word| !word.is_empty())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_set_blocks(dim: *const c_char, nproma: i64, count: i64) -> c_int {
    guard(|| {
        // SAFETY: `stencil_mlir.h` requires a C string.
        let dim = unsafe { read("dim", dim) }?;
        for (name, number) in [("nproma", nproma), ("count", count)] {
            if !(0..=i32::MAX.into()).contains(&number) {
                return Err(Failure::of_argument(name, format!("must be 0 to {}, not {number}", i32::MAX)));
            }
        }
        BLOCKINGS.with_borrow_mut(|known| match nproma {
            0 => known.remove(dim.trim()),
            _ => known.insert(dim.trim().to_owned(), Blocking { nproma, count }),
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn stencil_set_axes(names: *const c_char, axes: *const c_char) -> c_int {
    guard(|| {
        // SAFETY: `stencil_mlir.h` requires C strings.
        let (names, axes) = unsafe { (read("names", names)?, read("axes", axes)?) };
        let spelled = |word: &str| [WITHIN, ACROSS].into_iter().find(|own| own.eq_ignore_ascii_case(word));
        let listed = Vec::from_iter(words(&axes).map(|word| spelled(word).unwrap_or(word).to_owned()));
        let occurs_once = |own: &&str| listed.iter().filter(|word| word == own).count() == 1;
        if !listed.is_empty() && ![WITHIN, ACROSS].iter().all(occurs_once) {
            return Err(Failure::of_argument(
                "axes",
                format!("must list {WITHIN} and {ACROSS} once each, not `{axes}`"),
            ));
        }
        for name in words(&names) {
            AXES.with_borrow_mut(|known| match listed.is_empty() {
                true => known.remove(name),
                false => known.insert(name.to_owned(), listed.clone()),
            });
        }
        Ok(())
    })
}
