include "Base.td"

def Stencil_Dialect : Dialect {
  let name = "stencil";
  let cppNamespace = "::stencil";
  let summary = "Pure functions of named, typed positions";
  let useDefaultTypePrinterParser = 1;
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

def Stencil_DimOp : Stencil_Op<"dim", [Symbol]> {
  let summary = "Declares a dimension: horizontal, vertical, local or data";
  let description = [{ Half levels name the `full` ones that they enclose. }];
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
  let arguments = (ins Variadic<Index>:$bounds);
  let results = (outs Variadic<Temp>:$temps);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
}

def Stencil_ScanOp : Stencil_Op<"scan", [RecursiveMemoryEffects]> {
  let summary = "Carries state along a dimension; its results are the state after each step";
  let description = [{ `inputs` is an initial value per result, then bounds as for `stencil.apply`. }];
  let arguments = (ins FlatSymbolRefAttr:$dim, BoolAttr:$forward, Index:$start, Index:$stop,
                       Variadic<AnyType>:$inputs);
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
  let summary = "The sum or an extreme of a temp along some dimensions, with bits that depend on no order";
  let arguments = (ins StrAttr:$reducer, Temp:$temp, FlatSymbolRefArrayAttr:$dims, Variadic<Index>:$bounds);
  let results = (outs Variadic<AnyType>:$values);
  let assemblyFormat = [{
    custom<Keyword>($reducer) $temp ` ` custom<Domain>($dims, $bounds) attr-dict `:` type($temp) `->` type($values)
  }];
}

def Stencil_LoopOp : Stencil_Op<"loop", [RecursiveMemoryEffects]> {
  let summary = "Repeats statements, and carries numbers and temps from one turn to the next";
  let description = [{
    `inputs` is the bounds of the carried temps' domain, then an initial value per result. `condition` is the number of
    a carried value that must be true for a turn to start.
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
  let description = [{ `bounds` is as for `stencil.apply`. Nothing outside can see the arrays change. }];
  let arguments = (ins Variadic<Index>:$bounds);
  let results = (outs Variadic<Temp>:$temps);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
}

def Stencil_ArrayOp : Stencil_Op<"array", [AttrSizedOperandSegments]> {
  let summary = "Memory that a column may change, which starts as zeros or as a temp";
  let description = [{ It has the column's dimensions, and those of the domain. }];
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
  let summary = "What an array holds now; zero outside it";
  let arguments = (ins Arg<Field, "", [MemRead]>:$array, Variadic<Position>:$positions);
  let results = (outs AnyType:$value);
  let assemblyFormat = "$array `[` $positions `]` attr-dict `:` type($array)";
}

def Stencil_SetOp : ArrayElement<"set"> {
  let summary = "Changes an element of an array; outside it, nothing";
  let arguments = (ins AnyType:$value, Arg<Field, "", [MemWrite]>:$array, Variadic<Position>:$positions);
  let assemblyFormat = "$value `into` $array `[` $positions `]` attr-dict `:` type($array)";
}

//===-- Ops that passes introduce -----------------------------------------===//

def Stencil_MathOp : Stencil_Op<"math", [Pure, SameOperandsAndResultType]> {
  let summary = "An inexact maths function, which upstream folders must not evaluate with their own rounding";
  let arguments = (ins StrAttr:$function, Variadic<AnyType>:$inputs);
  let results = (outs AnyType:$value);
  let assemblyFormat = "custom<Keyword>($function) $inputs attr-dict `:` type($value)";
}

def Stencil_RequireOp : Stencil_Op<"require"> {
  let summary = "Refuses the call, before any kernel runs, unless a field or table covers a domain";
  let arguments = (ins Memory:$memory, FlatSymbolRefArrayAttr:$dims, Variadic<Index>:$bounds);
  let assemblyFormat = "$memory ` ` custom<Domain>($dims, $bounds) attr-dict `:` type($memory)";
}

def Stencil_CheckOp : Stencil_Op<"check"> {
  let summary = "Refuses the call, before any kernel runs, unless a condition holds";
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
}

def Stencil_ReportOp : Stencil_Op<"report"> {
  let summary = "Ends the call with an error if the kernels before it have found a read outside an argument";
  let description = [{
    `site` holds 0 if they have not, and otherwise the number of an entry of `sites`, counted from 1. An entry has the
    numbers of the parameter and of its axis, and the place in the source. `position` holds where the read lies along
    that axis. With `after_stores`, outputs may have changed by now.
  }];
  let arguments = (ins Field:$site, Field:$position, ArrayAttr:$sites, UnitAttr:$after_stores);
  let assemblyFormat = "$site `,` $position attr-dict `:` type($site) `,` type($position)";
}

def Stencil_AllocOp : Stencil_Op<"alloc"> {
  let summary = "Storage for a temporary";
  let description = [{
    The domain lists dimensions from the slowest to the contiguous one. Allocations with the same `buffer`
    share memory, as their lifetimes do not meet.
  }];
  let arguments = (ins FlatSymbolRefArrayAttr:$dims, Variadic<Index>:$bounds, I64Attr:$buffer);
  let results = (outs Res<Field, "", [MemAlloc]>:$field);
  let assemblyFormat = "custom<Domain>($dims, $bounds) `buffer` $buffer attr-dict `:` type($field)";
}

def Stencil_LoopStartOp : Stencil_Op<"loop_start"> {
  let summary = "Repeats what lies between it and its `stencil.loop_end`, perhaps only while a field holds true";
  let arguments = (ins Index:$count, Optional<Field>:$condition);
  let assemblyFormat = "$count `times` (`while` $condition^ `:` type($condition))? attr-dict";
}

def Stencil_LoopEndOp : Stencil_Op<"loop_end"> {
  let summary = "Ends a turn, and exchanges the contents of pairs of temporaries";
  let arguments = (ins Variadic<Field>:$swapped);
  let assemblyFormat = "(`swap` `(` $swapped^ `:` type($swapped) `)`)? attr-dict";
}

def Stencil_ShareOp : Stencil_Op<"share", [AttrSizedOperandSegments]> {
  let summary = "Adds a field to the next `stencil.exchange`";
  let description = [{
    The domain is where the ranks need it, all together. A rank gets the part of that within `depths` of its own points:
    rings on a mesh, and on blocks a width before and after along each split dimension. Beyond a period, it gets the
    values from within. With `across`, the first dimension has a position for each rank that differs from this one only
    along those dimensions, and each of them gives its own to the others.
  }];
  let arguments = (ins Field:$field, FlatSymbolRefArrayAttr:$dims, Variadic<Index>:$bounds, Variadic<Index>:$period,
                       OptionalAttr<DenseI64ArrayAttr>:$depths, OptionalAttr<FlatSymbolRefAttr>:$wraps,
                       OptionalAttr<FlatSymbolRefArrayAttr>:$across);
  let assemblyFormat = [{
    $field ` ` custom<Domain>($dims, $bounds) (`depths` $depths^)? (`wraps` $wraps^ `(` $period `)`)?
    (`across` $across^)? attr-dict `:` type($field)
  }];
}

def Stencil_ExchangeOp : Stencil_Op<"exchange"> {
  let summary = "Starts to send what the `stencil.share`s before it name, as one message to each rank";
  let assemblyFormat = "attr-dict";
}

def Stencil_WaitOp : Stencil_Op<"wait"> {
  let summary = "Completes the `stencil.exchange` before it";
  let assemblyFormat = "attr-dict";
}

def Stencil_KernelOp : Stencil_Op<"kernel", [RecursiveMemoryEffects, NoTerminator, SingleBlock]> {
  let summary = "Runs its body once per tile of a domain, in any order and in parallel";
  let description = [{ The body's arguments are the tile's start and stop per dimension. Size 0 is the whole range. }];
  let arguments = (ins FlatSymbolRefArrayAttr:$dims, Variadic<Index>:$bounds, DenseI64ArrayAttr:$tile);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "custom<Domain>($dims, $bounds) `tile` $tile attr-dict-with-keyword $region";
}

def Stencil_ReadOp : Stencil_Op<"read", [Derived<"value", "memory", "::stencil::elementOf($_self)">]> {
  let summary = "Reads one element of a field or table";
  let arguments = (ins Arg<Memory, "", [MemRead]>:$memory, Variadic<Index>:$indices);
  let results = (outs AnyType:$value);
  let assemblyFormat = "$memory `[` $indices `]` attr-dict `:` type($memory)";
}

def Stencil_PrefetchOp : Stencil_Op<"prefetch"> {
  let summary = "Starts to bring an element of a field into the cache";
  let arguments = (ins Field:$field, Variadic<Index>:$indices);
  let assemblyFormat = "$field `[` $indices `]` attr-dict `:` type($field)";
}

def Stencil_WriteOp : Stencil_Op<"write", [Derived<"value", "field", "::stencil::elementOf($_self)">]> {
  let summary = "Writes one element of a field";
  let arguments = (ins AnyType:$value, Arg<Field, "", [MemWrite]>:$field, Variadic<Index>:$indices);
  let assemblyFormat = "$value `into` $field `[` $indices `]` attr-dict `:` type($field)";
}
