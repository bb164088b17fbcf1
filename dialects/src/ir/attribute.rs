//! Attributes, and dimensions, which are references to `stencil.dim` symbols.

use mlir_sys::*;

use super::{Ctx, Type, text};

handle!(Attr, MlirAttribute);
printed_by!(Attr, mlirAttributePrint);

handle!(
    /// A dimension. It prints as `@K`.
    Dim,
    MlirAttribute
);
printed_by!(Dim, mlirAttributePrint);

impl Dim {
    pub fn name(self) -> &'static str {
        text::borrow(c_api!(mlirFlatSymbolRefAttrGetValue(self.0)))
    }

    pub fn attr(self) -> Attr {
        Attr(self.0)
    }

    pub fn ctx(self) -> Ctx {
        Ctx(c_api!(mlirAttributeGetContext(self.0)))
    }
}

impl Ctx {
    pub fn dim(self, name: &str) -> Dim {
        Dim(self.symbol_attr(name).0)
    }

    pub fn symbol_attr(self, name: &str) -> Attr {
        Attr(c_api!(mlirFlatSymbolRefAttrGet(self.0, text::lend(name))))
    }

    pub fn unit_attr(self) -> Attr {
        Attr(c_api!(mlirUnitAttrGet(self.0)))
    }

    pub fn bool_attr(self, value: bool) -> Attr {
        Attr(c_api!(mlirBoolAttrGet(self.0, value.into())))
    }

    pub fn i64_attr(self, value: i64) -> Attr {
        self.int(64).int_attr(value)
    }

    pub fn string_attr(self, value: &str) -> Attr {
        Attr(c_api!(mlirStringAttrGet(self.0, text::lend(value))))
    }

    pub fn array_attr(self, items: &[Attr]) -> Attr {
        Attr(c_api!(mlirArrayAttrGet(self.0, items.len() as isize, items.as_ptr().cast())))
    }

    pub fn dims_attr(self, dims: &[Dim]) -> Attr {
        Attr(c_api!(mlirArrayAttrGet(self.0, dims.len() as isize, dims.as_ptr().cast())))
    }

    pub fn i32s_attr(self, items: &[i32]) -> Attr {
        Attr(c_api!(mlirDenseI32ArrayGet(self.0, items.len() as isize, items.as_ptr())))
    }

    pub fn i64s_attr(self, items: &[i64]) -> Attr {
        Attr(c_api!(mlirDenseI64ArrayGet(self.0, items.len() as isize, items.as_ptr())))
    }

    pub fn dict_attr(self, entries: &[(&str, Attr)]) -> Attr {
        let entries = self.named(entries);
        Attr(c_api!(mlirDictionaryAttrGet(self.0, entries.len() as isize, entries.as_ptr())))
    }

    /// For the attributes of upstream dialects that the C API cannot make. `spelling` is a literal.
    pub fn parse_attr(self, spelling: &'static str) -> Attr {
        Attr::new_or_none(c_api!(mlirAttributeParseGet(self.0, text::lend(spelling)))).expect("a valid attribute")
    }

    pub(crate) fn named(self, entries: &[(&str, Attr)]) -> Vec<MlirNamedAttribute> {
        let name = |name| c_api!(mlirIdentifierGet(self.0, text::lend(name)));
        entries.iter().map(|&(key, value)| MlirNamedAttribute { name: name(key), attribute: value.0 }).collect()
    }
}

impl Type {
    /// For an integer or index type. Keeps the low bits of `value`.
    pub fn int_attr(self, value: i64) -> Attr {
        assert!(self.is_int_or_index(), "{self} is no integer type");
        let unused = 64 - self.bits().min(64);
        let value = if self.bits() == 1 { value & 1 } else { (value << unused) >> unused };
        Attr(c_api!(mlirIntegerAttrGet(self.0, value)))
    }

    pub fn float_attr(self, value: f64) -> Attr {
        assert!(self.is_float(), "{self} is no float type");
        Attr(c_api!(mlirFloatAttrDoubleGet(self.ctx().0, self.0, value)))
    }

    /// For a vector type: an element per lane, or one for all.
    pub fn elements_attr(self, elements: &[Attr]) -> Attr {
        Attr(c_api!(mlirDenseElementsAttrGet(self.0, elements.len() as isize, elements.as_ptr().cast())))
    }

    pub fn attr(self) -> Attr {
        Attr(c_api!(mlirTypeAttrGet(self.0)))
    }
}

impl Attr {
    /// The type of a number.
    pub fn ty(self) -> Type {
        Type(c_api!(mlirAttributeGetType(self.0)))
    }

    /// Sign-extended, except that `true` is 1.
    pub fn as_int(self) -> Option<i64> {
        let fits = c_api!(mlirAttributeIsAInteger(self.0)) && self.ty().is_int_or_index() && self.ty().bits() <= 64;
        fits.then(|| c_api!(mlirIntegerAttrGetValueInt(self.0))).map(|n| if self.ty().bits() == 1 { n & 1 } else { n })
    }

    pub fn as_bool(self) -> Option<bool> {
        c_api!(mlirAttributeIsABool(self.0)).then(|| c_api!(mlirBoolAttrGetValue(self.0)))
    }

    pub fn as_float(self) -> Option<f64> {
        c_api!(mlirAttributeIsAFloat(self.0)).then(|| c_api!(mlirFloatAttrGetValueDouble(self.0)))
    }

    /// The one number in all lanes of a vector constant.
    pub fn as_splat(self) -> Option<Attr> {
        c_api!(mlirAttributeIsADenseElements(self.0) && mlirDenseElementsAttrIsSplat(self.0))
            .then(|| Attr(c_api!(mlirDenseElementsAttrGetSplatValue(self.0))))
    }

    pub fn as_str(self) -> Option<&'static str> {
        c_api!(mlirAttributeIsAString(self.0)).then(|| text::borrow(c_api!(mlirStringAttrGetValue(self.0))))
    }

    pub fn as_type(self) -> Option<Type> {
        c_api!(mlirAttributeIsAType(self.0)).then(|| Type(c_api!(mlirTypeAttrGetValue(self.0))))
    }

    pub fn as_dim(self) -> Option<Dim> {
        c_api!(mlirAttributeIsAFlatSymbolRef(self.0)).then_some(Dim(self.0))
    }

    pub fn as_array(self) -> Option<Vec<Attr>> {
        let item = |number| Attr(c_api!(mlirArrayAttrGetElement(self.0, number)));
        c_api!(mlirAttributeIsAArray(self.0))
            .then(|| (0..c_api!(mlirArrayAttrGetNumElements(self.0))).map(item).collect())
    }

    pub fn as_dims(self) -> Option<Vec<Dim>> {
        self.as_array()?.into_iter().map(Attr::as_dim).collect()
    }

    pub fn as_i32s(self) -> Option<Vec<i32>> {
        let item = |number| c_api!(mlirDenseI32ArrayGetElement(self.0, number));
        c_api!(mlirAttributeIsADenseI32Array(self.0))
            .then(|| (0..c_api!(mlirDenseArrayGetNumElements(self.0))).map(item).collect())
    }

    pub fn as_i64s(self) -> Option<Vec<i64>> {
        let item = |number| c_api!(mlirDenseI64ArrayGetElement(self.0, number));
        c_api!(mlirAttributeIsADenseI64Array(self.0))
            .then(|| (0..c_api!(mlirDenseArrayGetNumElements(self.0))).map(item).collect())
    }

    pub fn as_dict(self) -> Option<Vec<(&'static str, Attr)>> {
        let entry = |number| unnamed(c_api!(mlirDictionaryAttrGetElement(self.0, number)));
        c_api!(mlirAttributeIsADictionary(self.0))
            .then(|| (0..c_api!(mlirDictionaryAttrGetNumElements(self.0))).map(entry).collect())
    }

    /// An entry of a dictionary.
    pub fn get(self, key: &str) -> Option<Attr> {
        c_api!(mlirAttributeIsADictionary(self.0))
            .then(|| c_api!(mlirDictionaryAttrGetElementByName(self.0, text::lend(key))))
            .and_then(Attr::new_or_none)
    }

    /// The code in a `#gpu.object`.
    pub fn as_gpu_object(self) -> Option<&'static [u8]> {
        c_api!(mlirAttributeIsAGPUObjectAttr(self.0)).then(|| text::bytes(c_api!(mlirGPUObjectAttrGetObject(self.0))))
    }
}

pub(super) fn unnamed(entry: MlirNamedAttribute) -> (&'static str, Attr) {
    (text::borrow(c_api!(mlirIdentifierStr(entry.name))), Attr(entry.attribute))
}
