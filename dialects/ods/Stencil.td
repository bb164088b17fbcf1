// The `stencil` dialect: its types, and the ops that users write. Lowered.td has the ops that passes introduce.
include "Base.td"

def Stencil_Dialect : Dialect {
  let name = "stencil";
  let cppNamespace = "::stencil";
  let summary = "Pure functions of named, typed positions";
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  // Attributes that passes set, mostly on ops of upstream dialects. Each name has the prefix `stencil.` in the IR, and
  // src/verify/attributes.rs checks which op it is on.
  let discardableAttrs = (ins
    // On an `scf.for` of a stage: the dimension that the loop runs along. Such a loop runs at least once.
    "::mlir::FlatSymbolRefAttr":$along,
    // On an `scf.for` that counts the tiles of a patch: the dimension along which those tiles lie.
    "::mlir::FlatSymbolRefAttr":$tiles,
    // On an `scf.for`: its iterations are independent, and are to be vectorised.
    "::mlir::UnitAttr":$vector,
    // On a vector loop: the number of SIMD lanes, and whether all vectors run one masked body.
    "::mlir::IntegerAttr":$lanes, "::mlir::UnitAttr":$masked,
    // On a vector loop: each streaming write may take effect after the next vector's reads.
    "::mlir::UnitAttr":$delayed,
    // On an `scf.for`: it and the enclosing loop copy between fields whose contiguous dimensions differ.
    "::mlir::UnitAttr":$transpose,
    // On an `scf.for` for a GPU: the unroll factor, and the prefetch distance in groups of unrolled iterations.
    "::mlir::IntegerAttr":$unroll, "::mlir::IntegerAttr":$prefetch,
    // On an `scf.for`: its trip count is a multiple of this number.
    "::mlir::IntegerAttr":$whole,
    // On an `scf.for` that implements a reduction: the dimensions of the reduced temp. Taken over all points of the
    // enclosing apply, the loop visits each element of that temp once.
    "::mlir::ArrayAttr":$folds,
    // On an `scf.while`: the loop is known to end soon, and so need not poll for interrupts.
    "::mlir::UnitAttr":$bounded,
    // On the program of one MPI rank: the dimensions that are split between ranks, as `{points = [@Cell]}` for a mesh
    // or `{blocks = [@I, @J]}` for a structured grid.
    "::mlir::DictionaryAttr":$ranks,
    // On the `llvm.func` that launches a program's kernels: the symbol and the description of each kernel.
    "::mlir::ArrayAttr":$kernels);
  let extraClassDeclaration = [{
    std::optional<ParseOpHook> getParseOperationHook(::llvm::StringRef name) const override;
  }];
}

//===-- Types -------------------------------------------------------------===//

class Stencil_ShapedType<string name, string keyword> : TypeDef<Stencil_Dialect, name> {
  let mnemonic = keyword;
  let parameters = (ins "::mlir::ArrayAttr":$dims, "::mlir::Type":$element);
  let assemblyFormat = "`<` custom<Dims>($dims) `` $element `>`";
}

def Stencil_FieldType : Stencil_ShapedType<"Field", "field"> {
  let summary = "Memory, with any strides and origin";
}

def Stencil_TempType : Stencil_ShapedType<"Temp", "temp"> {
  let summary = "An immutable function from positions to values, with no storage and no bounds";
}

def Stencil_PosType : TypeDef<Stencil_Dialect, "Pos"> {
  let summary = "A position along one dimension, or the invalid position";
  let mnemonic = "pos";
  let parameters = (ins "::mlir::FlatSymbolRefAttr":$dim);
  let assemblyFormat = "`<` $dim `>`";
}

//===-- Ops that users write ----------------------------------------------===//

class Stencil_Op<string mnemonic, list<Trait> traits = []>
    : Op<Stencil_Dialect, mnemonic, !listconcat(traits, [VerifiedInRust])>;

// The attributes of an apply, a scan or a column. Users may set `schedule` and `placement`. The others make the op a
// stage, and record how that stage runs. docs/schedules.md defines them all.
defvar ProducerAttributes = (ins
    OptionalAttr<StrAttr>:$schedule, OptionalAttr<StrAttr>:$placement,
    OptionalAttr<I64Attr>:$kernel, UnitAttr:$halo,
    OptionalAttr<FlatSymbolRefArrayAttr>:$order, OptionalAttr<DenseI64ArrayAttr>:$tile,
    OptionalAttr<I64Attr>:$shrink, UnitAttr:$reorder,
    OptionalAttr<DenseI64ArrayAttr>:$patch, UnitAttr:$vector, UnitAttr:$transpose,
    OptionalAttr<DenseI64ArrayAttr>:$threads, OptionalAttr<FlatSymbolRefAttr>:$warp,
    OptionalAttr<I64Attr>:$unroll, OptionalAttr<I64Attr>:$prefetch, OptionalAttr<I64Attr>:$registers);

def Stencil_DimOp : Stencil_Op<"dim", [Symbol]> {
  let summary = "Declares a dimension: horizontal, vertical, local or data";
  let description = [{ For a dimension of half levels, `full` names the dimension of the full levels between them. }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$kind, OptionalAttr<FlatSymbolRefAttr>:$full);
  let assemblyFormat = "$sym_name custom<Keyword>($kind) (`half_of` $full^)? attr-dict";
}

def Stencil_ProgramOp : Stencil_Op<"program", [
    Symbol, IsolatedFromAbove, NoTerminator, SingleBlock,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "A callable program, whose parameters keep their names";
  let description = [{ `params` has a dictionary per parameter, with its `name` and any other attributes. }];
  let arguments = (ins SymbolNameAttr:$sym_name, DictArrayAttr:$params);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
}

def Stencil_CallOp : Stencil_Op<"call"> {
  let summary = "Runs another program of the module on fields, tables and uniform scalars";
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<AnyType>:$arguments);
  let assemblyFormat = "$callee `(` $arguments `)` attr-dict `:` `(` type($arguments) `)`";
}

def Stencil_BoundsOp : Stencil_Op<"bounds", [Pure]> {
  let summary = "The half-open range of positions that a field or table has along a dimension";
  let arguments = (ins Memory:$memory, FlatSymbolRefAttr:$dim);
  let results = (outs Index:$start, Index:$stop);
  let assemblyFormat = "$memory `[` $dim `]` attr-dict `:` type($memory)";
}

def Stencil_LoadOp : Stencil_Op<"load", [Derived<"temp", "field", "::stencil::tempOf($_self)">]> {
  let summary = "A snapshot of a field, which later stores do not change";
  let arguments = (ins Arg<Field, "", [MemRead]>:$field);
  let results = (outs Temp:$temp);
  let assemblyFormat = "$field attr-dict `:` type($field)";
}

def Stencil_StoreOp : Stencil_Op<"store", [Derived<"temp", "field", "::stencil::tempOf($_self)">]> {
  let summary = "Writes a temp into a field over a domain, and nowhere else";
  let arguments = (ins Temp:$temp, Arg<Field, "", [MemWrite]>:$field,
                       FlatSymbolRefArrayAttr:$dims, Variadic<Index>:$bounds);
  let assemblyFormat = "$temp `into` $field ` ` custom<Domain>($dims, $bounds) attr-dict `:` type($field)";
}

def Stencil_ApplyOp : Stencil_Op<"apply", [RecursiveMemoryEffects]> {
  let summary = "Defines temps point by point";
  let description = [{ `bounds` is empty until domain inference gives a start and a stop per dimension. }];
  let arguments = !con((ins Variadic<Index>:$bounds), ProducerAttributes);
  let results = (outs Variadic<Temp>:$temps);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
}

def Stencil_ScanOp : Stencil_Op<"scan", [RecursiveMemoryEffects]> {
  let summary = "Carries state along a dimension; its results are the state after each step";
  let description = [{ `inputs` is an initial value per result, then bounds as for `stencil.apply`. }];
  let arguments = !con((ins FlatSymbolRefAttr:$dim, BoolAttr:$forward, Index:$start, Index:$stop,
                            Variadic<AnyType>:$inputs), ProducerAttributes);
  // The custom encoding, in shim/Syntax.inc, also reads scans from bytecode that older versions wrote.
  let useCustomPropertiesEncoding = 1;
  let results = (outs Variadic<Temp>:$temps);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
}

def Stencil_YieldOp : Stencil_Op<"yield", [Pure, Terminator, ParentOneOf<["ApplyOp", "ScanOp", "ColumnOp", "LoopOp"]>]> {
  let summary = "The values of the enclosing op's results at this point";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict (`:` type($values)^)?";
}

def Stencil_PiecewiseOp : Stencil_Op<"piecewise", [Pure]> {
  let summary = "Takes the first temp whose cut lies beyond the position, and evaluates no other";
  let description = [{ `parts` alternates temps and cuts, and ends with the temp that holds elsewhere. }];
  let arguments = (ins FlatSymbolRefAttr:$dim, Variadic<AnyType>:$parts);
  let results = (outs Temp:$temp);
  let hasCustomAssemblyFormat = 1;
}

def Stencil_DomainReduceOp : Stencil_Op<"reduce", [NoMemoryEffect]> {
  let summary = "The sum or an extreme of a temp along some dimensions, bitwise independent of evaluation order";
  let arguments = (ins StrAttr:$reducer, Temp:$temp, FlatSymbolRefArrayAttr:$dims, Variadic<Index>:$bounds);
  let results = (outs Variadic<AnyType>:$values);
  let assemblyFormat = [{
    custom<Keyword>($reducer) $temp ` ` custom<Domain>($dims, $bounds) attr-dict `:` type($temp) `->` type($values)
  }];
}

def Stencil_LoopOp : Stencil_Op<"loop", [RecursiveMemoryEffects]> {
  let summary = "Repeats statements, and carries numbers and temps from one iteration to the next";
  let description = [{
    `inputs` is the bounds of the carried temps' domain, then an initial value per result. `condition` is the index of
    a carried value that must be true for an iteration to start.
  }];
  let arguments = (ins Index:$count, FlatSymbolRefArrayAttr:$dims, Variadic<AnyType>:$inputs,
                       OptionalAttr<I64Attr>:$condition);
  let results = (outs Variadic<AnyType>:$values);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
}

def Stencil_AccessOp : Stencil_Op<"access", [
    NoMemoryEffect, Derived<"value", "temp", "::stencil::elementOf($_self)">,
    DerivedRange<"positions", "temp", "::stencil::positionsOf($_self)">]> {
  let summary = "The value of a temp at a position; zero at an invalid one";
  let arguments = (ins Temp:$temp, Variadic<Position>:$positions);
  let results = (outs AnyType:$value);
  let assemblyFormat = "$temp `[` $positions `]` attr-dict `:` type($temp)";
}

def Stencil_ShiftOp : Stencil_Op<"shift", [Pure]> {
  let summary = "Moves a position by an offset that is the same at every point, optionally onto another dimension";
  let arguments = (ins Position:$position, Optional<Index>:$dynamic, OptionalAttr<I64Attr>:$literal);
  let results = (outs Position:$shifted);
  let assemblyFormat = [{
    $position `by` custom<Offset>($dynamic, $literal) attr-dict `:` custom<Shifted>(type($position), type($shifted))
  }];
}

def Stencil_AtOp : Stencil_Op<"at", [Pure, AttrSizedOperandSegments]> {
  let summary = "The position with a given index; with a range, invalid outside it";
  let arguments = (ins Optional<Index>:$dynamic, OptionalAttr<I64Attr>:$literal,
                       Optional<Index>:$start, Optional<Index>:$stop);
  let results = (outs Position:$position);
  let assemblyFormat = "custom<Offset>($dynamic, $literal) (`in` $start^ `to` $stop)? attr-dict `:` type($position)";
}

def Stencil_IndexOp : Stencil_Op<"index", [Pure]> {
  let summary = "The index of a position; zero for the invalid one";
  let arguments = (ins Position:$position);
  let results = (outs Index:$index);
  let assemblyFormat = "$position attr-dict `:` type($position)";
}

def Stencil_ValidOp : Stencil_Op<"valid", [Pure]> {
  let summary = "Whether a position is valid";
  let arguments = (ins Position:$position);
  let results = (outs I1:$valid);
  let assemblyFormat = "$position attr-dict `:` type($position)";
}

//===-- Columns -----------------------------------------------------------===//

def Stencil_ColumnOp : Stencil_Op<"column", [NoMemoryEffect]> {
  let summary = "Runs ordinary code once per column, with arrays of its own; it yields numbers and arrays";
  let description = [{ `bounds` is as for `stencil.apply`. Changes to the arrays are invisible outside the op. }];
  let arguments = !con((ins Variadic<Index>:$bounds), ProducerAttributes);
  let results = (outs Variadic<Temp>:$temps);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
}

def Stencil_ArrayOp : Stencil_Op<"array", [AttrSizedOperandSegments]> {
  let summary = "Memory that a column may change, which starts as zeros or as a temp";
  let description = [{ The array has the dimensions of its column and those of its own domain. }];
  let arguments = (ins FlatSymbolRefArrayAttr:$dims, Variadic<Index>:$bounds, Optional<Temp>:$initial);
  let results = (outs Res<Field, "", [MemAlloc]>:$array);
  let assemblyFormat = [{
    custom<Domain>($dims, $bounds) (`from` $initial^)? attr-dict `:` type($array)
    `` custom<Initial>(ref($initial), ref(type($array)), type($initial))
  }];
}

class ArrayElement<string mnemonic> : Stencil_Op<mnemonic, [
    Derived<"value", "array", "::stencil::elementOf($_self)">,
    DerivedRange<"positions", "array", "::stencil::positionsOf(::stencil::tempOf($_self))">]>;

def Stencil_GetOp : ArrayElement<"get"> {
  let summary = "The current value of an array's element; zero outside the array";
  let arguments = (ins Arg<Field, "", [MemRead]>:$array, Variadic<Position>:$positions);
  let results = (outs AnyType:$value);
  let assemblyFormat = "$array `[` $positions `]` attr-dict `:` type($array)";
}

def Stencil_SetOp : ArrayElement<"set"> {
  let summary = "Changes an element of an array; does nothing outside the array";
  let arguments = (ins AnyType:$value, Arg<Field, "", [MemWrite]>:$array, Variadic<Position>:$positions);
  let assemblyFormat = "$value `into` $array `[` $positions `]` attr-dict `:` type($array)";
}

include "Lowered.td"
