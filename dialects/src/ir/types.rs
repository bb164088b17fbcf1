//! Types: ours, and the upstream ones that we use.

use mlir_sys::*;

use super::shim::{self, TypeParts};
use super::{Attr, Ctx, Dim};

handle!(Type, MlirType);
printed_by!(Type, mlirTypePrint);

/// A type, taken apart.
#[derive(Clone, Debug, PartialEq)]
pub enum TypeKind {
    Index,
    /// Signless, of so many bits.
    Int(u32),
    F32,
    F64,
    Field {
        dims: Vec<Dim>,
        element: Type,
    },
    Temp {
        dims: Vec<Dim>,
        element: Type,
    },
    Position(Dim),
    Table(TableType),
    Vector {
        lanes: usize,
        element: Type,
    },
    Pointer,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableType {
    pub source: Dim,
    pub local: Dim,
    pub target: Dim,
    pub width: i64,
    pub skip: bool,
}

impl TableType {
    pub fn ty(self) -> Type {
        let dims = [self.source.0, self.local.0, self.target.0];
        from_parts(TypeParts { kind: TypeParts::TABLE, skip: self.skip, width: self.width, dims, ..TypeParts::EMPTY })
    }
}

impl Dim {
    pub fn position_type(self) -> Type {
        from_parts(TypeParts { kind: TypeParts::POS, dims: [self.0; 3], ..TypeParts::EMPTY })
    }
}

fn from_parts(parts: TypeParts) -> Type {
    Type(c_api!(shim::stencilTypeFromParts(&parts)))
}

impl Ctx {
    pub fn index(self) -> Type {
        Type(c_api!(mlirIndexTypeGet(self.0)))
    }

    pub fn int(self, bits: u32) -> Type {
        Type(c_api!(mlirIntegerTypeGet(self.0, bits)))
    }

    pub fn bool(self) -> Type {
        self.int(1)
    }

    pub fn f32(self) -> Type {
        Type(c_api!(mlirF32TypeGet(self.0)))
    }

    pub fn f64(self) -> Type {
        Type(c_api!(mlirF64TypeGet(self.0)))
    }

    /// Needs the `llvm` dialect, which every pass has.
    pub fn pointer(self, address_space: u32) -> Type {
        Type(c_api!(mlirLLVMPointerTypeGet(self.0, address_space)))
    }

    pub fn function(self, inputs: &[Type], results: &[Type]) -> Type {
        let (input_count, result_count) = (inputs.len() as isize, results.len() as isize);
        Type(c_api!(mlirFunctionTypeGet(
            self.0,
            input_count,
            inputs.as_ptr().cast(),
            result_count,
            results.as_ptr().cast()
        )))
    }

    pub fn llvm_function(self, inputs: &[Type], result: Option<Type>) -> Type {
        let result = result.map_or_else(|| c_api!(mlirLLVMVoidTypeGet(self.0)), |result| result.0);
        Type(c_api!(mlirLLVMFunctionTypeGet(result, inputs.len() as isize, inputs.as_ptr().cast(), false)))
    }
}

impl Type {
    pub fn ctx(self) -> Ctx {
        Ctx(c_api!(mlirTypeGetContext(self.0)))
    }

    /// A field of this element type.
    pub fn field_over(self, dims: &[Dim]) -> Type {
        self.shaped(TypeParts::FIELD, dims)
    }

    /// A temp of this element type.
    pub fn temp_over(self, dims: &[Dim]) -> Type {
        self.shaped(TypeParts::TEMP, dims)
    }

    fn shaped(self, kind: i32, dims: &[Dim]) -> Type {
        from_parts(TypeParts { kind, dims: [self.ctx().dims_attr(dims).0; 3], element: self.0, ..TypeParts::EMPTY })
    }

    pub fn vector_of(self, lanes: usize) -> Type {
        Type(c_api!(mlirVectorTypeGet(1, &(lanes as i64), self.0)))
    }

    pub fn llvm_array_of(self, length: usize) -> Type {
        Type(c_api!(mlirLLVMArrayTypeGet(self.0, length as u32)))
    }

    fn parts(self) -> TypeParts {
        let mut parts = TypeParts::EMPTY;
        c_api!(shim::stencilTypeGetParts(self.0, &mut parts));
        parts
    }

    pub fn kind(self) -> TypeKind {
        let parts = self.parts();
        let dims = || Attr(parts.dims[0]).as_dims().unwrap_or_default();
        let [source, local, target] = parts.dims.map(Dim);
        match parts.kind {
            TypeParts::FIELD => TypeKind::Field { dims: dims(), element: Type(parts.element) },
            TypeParts::TEMP => TypeKind::Temp { dims: dims(), element: Type(parts.element) },
            TypeParts::POS => TypeKind::Position(source),
            TypeParts::TABLE => {
                TypeKind::Table(TableType { source, local, target, width: parts.width, skip: parts.skip })
            }
            _ if self.is_index() => TypeKind::Index,
            _ if self.is_int() => TypeKind::Int(self.bits()),
            _ if c_api!(mlirTypeIsAF64(self.0)) => TypeKind::F64,
            _ if c_api!(mlirTypeIsAF32(self.0)) => TypeKind::F32,
            _ if self.is_pointer() => TypeKind::Pointer,
            _ => self.lanes().map_or(TypeKind::Other, |lanes| TypeKind::Vector { lanes, element: self.element() }),
        }
    }

    pub fn is_index(self) -> bool {
        c_api!(mlirTypeIsAIndex(self.0))
    }

    pub fn is_int(self) -> bool {
        c_api!(mlirTypeIsAInteger(self.0) && mlirIntegerTypeIsSignless(self.0))
    }

    pub fn is_int_or_index(self) -> bool {
        self.is_int() || self.is_index()
    }

    pub fn is_bool(self) -> bool {
        self.is_int() && self.bits() == 1
    }

    pub fn is_float(self) -> bool {
        c_api!(mlirTypeIsAF64(self.0) || mlirTypeIsAF32(self.0))
    }

    pub fn is_pointer(self) -> bool {
        c_api!(mlirTypeIsALLVMPointerType(self.0))
    }

    pub fn is_field(self) -> bool {
        self.parts().kind == TypeParts::FIELD
    }

    pub fn is_temp(self) -> bool {
        self.parts().kind == TypeParts::TEMP
    }

    /// The dimension of a position type.
    pub fn as_position(self) -> Option<Dim> {
        let parts = self.parts();
        (parts.kind == TypeParts::POS).then_some(Dim(parts.dims[0]))
    }

    pub fn as_table(self) -> Option<TableType> {
        if let TypeKind::Table(table) = self.kind() { Some(table) } else { None }
    }

    /// The length of a one-dimensional vector.
    pub fn lanes(self) -> Option<usize> {
        c_api!(mlirTypeIsAVector(self.0) && mlirShapedTypeGetRank(self.0) == 1)
            .then(|| c_api!(mlirShapedTypeGetDimSize(self.0, 0)) as usize)
    }

    /// The axes of a field, temp or table; none for other types.
    pub fn dims(self) -> Vec<Dim> {
        match self.kind() {
            TypeKind::Field { dims, .. } | TypeKind::Temp { dims, .. } => dims,
            TypeKind::Table(table) => vec![table.source, table.local],
            _ => Vec::new(),
        }
    }

    /// What a field, temp, table or vector holds; any other type itself.
    pub fn element(self) -> Type {
        if c_api!(mlirTypeIsAVector(self.0)) {
            return Type(c_api!(mlirShapedTypeGetElementType(self.0)));
        }
        Type::new_or_none(self.parts().element).unwrap_or(self)
    }

    /// `element`, in as many lanes as this type has.
    pub fn with_element(self, element: Type) -> Type {
        self.lanes().map_or(element, |lanes| element.vector_of(lanes))
    }

    /// The width of a number. Indices and pointers have 64 bits.
    pub fn bits(self) -> u32 {
        if c_api!(mlirTypeIsAInteger(self.0)) {
            c_api!(mlirIntegerTypeGetWidth(self.0))
        } else if c_api!(mlirTypeIsAFloat(self.0)) {
            c_api!(mlirFloatTypeGetWidth(self.0))
        } else {
            64
        }
    }

    /// The size of a number in memory.
    pub fn bytes(self) -> i64 {
        self.bits().div_ceil(8).into()
    }
}
