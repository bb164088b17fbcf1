// What both dialects share. docs/dialects.md is the reference, with tested examples.

#ifndef STENCIL_BASE
#define STENCIL_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Hands the op to src/verify, where every rule beyond ODS's type constraints lives.
def VerifiedInRust : NativeOpTrait<"VerifiedInRust"> { let cppNamespace = "::stencil"; }

class CppType<string type, string summary> : Type<CPred<"::llvm::isa<" # type # ">($_self)">, summary, type>;

def Field : CppType<"::stencil::FieldType", "field">;
def Temp : CppType<"::stencil::TempType", "temp">;
def Position : CppType<"::stencil::PosType", "position">;
def Table : CppType<"::neighbor::TableType", "neighbour table">;
def Memory : AnyTypeOf<[Field, Table]>;

// Derives one operand's or result's type from another's, so that the syntax need not repeat it.
class Derived<string to, string from, string expression>
    : TypesMatchWith<"the type of " # to # " follows from that of " # from, from, to, expression>;
class DerivedRange<string to, string from, string expression>
    : RangedTypesMatchWith<"the types of " # to # " follow from that of " # from, from, to, expression>;

#endif
