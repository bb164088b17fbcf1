// The `stencil` ops that only passes introduce. Stencil.td includes this file.

//===-- Programs and stages -----------------------------------------------===//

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
  let summary = "Refuses the call, before anything is stored, unless a condition holds";
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
}

def Stencil_ReportOp : Stencil_Op<"report"> {
  let summary = "Ends the call with an error if the kernels before it have found a bad read or a failed check";
  let description = [{
    `site` holds 0 if they have found neither, and otherwise a 1-based index into `sites`. The entry of a check is its
    message. That of a read outside an argument has the indices of the parameter and of its axis, and the source
    location; `position` then holds the read's position along that axis. With `after_stores`, outputs may already have
    been written.
  }];
  let arguments = (ins Field:$site, Field:$position, ArrayAttr:$sites, UnitAttr:$after_stores);
  let assemblyFormat = "$site `,` $position attr-dict `:` type($site) `,` type($position)";
}

def Stencil_AllocOp : Stencil_Op<"alloc"> {
  let summary = "Storage for a temporary";
  let description = [{
    The domain lists dimensions from the slowest to the contiguous one. Allocations with the same `buffer`
    share memory, as their lifetimes are disjoint. A temporary with a `kernel` is used by that kernel alone, and so
    shrinks to a tile. In a kernel, `extents` gives its size along each dimension; 0 means the range's length.
  }];
  let arguments = (ins FlatSymbolRefArrayAttr:$dims, Variadic<Index>:$bounds, I64Attr:$buffer,
                       OptionalAttr<I64Attr>:$kernel, OptionalAttr<DenseI64ArrayAttr>:$extents);
  let results = (outs Res<Field, "", [MemAlloc]>:$field);
  let assemblyFormat = "custom<Domain>($dims, $bounds) `buffer` $buffer attr-dict `:` type($field)";
}

def Stencil_RepeatOp : Stencil_Op<"repeat"> {
  let summary = "Runs statements `count` times, or for only as long as a temporary holds true";
  let description = [{ The lowered form of `stencil.loop`. Its state is in temporaries that each iteration swaps. }];
  let arguments = (ins Index:$count, Optional<Field>:$condition);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$count `times` (`while` $condition^ `:` type($condition))? attr-dict-with-keyword $region";
}

def Stencil_SwapOp : Stencil_Op<"swap", [Terminator, HasParent<"RepeatOp">]> {
  let summary = "Ends an iteration, and exchanges the contents of pairs of temporaries";
  let arguments = (ins Variadic<Field>:$swapped);
  let assemblyFormat = "attr-dict ($swapped^ `:` type($swapped))?";
}

def Stencil_ShareOp : Stencil_Op<"share", [AttrSizedOperandSegments]> {
  let summary = "Adds a field to the next `stencil.exchange`";
  let description = [{
    The domain covers what any rank needs of the field. A rank receives the part within `depths` of its own points:
    a number of halo rings on a mesh, or on a structured grid a width before and after along each split dimension.
    With `wraps`, that dimension is periodic over the range `period`. With `across`, the field's first dimension has a
    position for each rank along the listed dimensions, and each of those ranks sends its own position to the others.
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
  let summary = "Starts to send the fields of the preceding `stencil.share` ops, as one message to each rank";
  let assemblyFormat = "attr-dict";
}

def Stencil_WaitOp : Stencil_Op<"wait"> {
  let summary = "Completes the `stencil.exchange` before it";
  let assemblyFormat = "attr-dict";
}

//===-- Loops -------------------------------------------------------------===//

def Stencil_KernelOp : Stencil_Op<"kernel", [
    RecursiveMemoryEffects, NoTerminator, SingleBlock, AttrSizedOperandSegments]> {
  let summary = "Runs its body once per tile of a domain, in any order and in parallel";
  let description = [{
    The body's arguments are the tile's start and stop per dimension. A tile size of 0 is the whole range, which
    on a GPU a block's `threads` divide among themselves. With a `phase`, tiles, vectors and buffers count from that
    index along the last dimension, and not from zero, because an output's cache line starts there. `description` says
    what the kernel computes. `stream` and `prefetch` are the options of those names, if the kernel's schedule sets
    them. The other attributes are copied from its stages.
  }];
  let arguments = (ins FlatSymbolRefArrayAttr:$dims, Variadic<Index>:$bounds, Optional<Index>:$phase,
                       DenseI64ArrayAttr:$tile, OptionalAttr<StrAttr>:$description, OptionalAttr<I64Attr>:$shrink,
                       OptionalAttr<StrAttr>:$stream, OptionalAttr<I64Attr>:$prefetch,
                       OptionalAttr<DenseI64ArrayAttr>:$threads, OptionalAttr<FlatSymbolRefAttr>:$warp,
                       OptionalAttr<I64Attr>:$registers);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "custom<Domain>($dims, $bounds) `tile` $tile (`phase` $phase^)? attr-dict-with-keyword $region";
}

class ElementOf<string value, string memory> : Derived<value, memory, "::stencil::elementOf($_self)">;

def Stencil_ReadOp : Stencil_Op<"read", [ElementOf<"value", "field">]> {
  let summary = "Reads one element of a field";
  let arguments = (ins Arg<Field, "", [MemRead]>:$field, Variadic<Index>:$indices);
  let results = (outs AnyType:$value);
  let assemblyFormat = "$field `[` $indices `]` attr-dict `:` type($field)";
}

def Stencil_WriteOp : Stencil_Op<"write", [ElementOf<"value", "field">]> {
  let summary = "Writes one element of a field";
  let description = [{ A `streaming` write bypasses the caches. A `stencil.whole_vector` must guard it. }];
  let arguments = (ins AnyType:$value, Arg<Field, "", [MemWrite]>:$field, Variadic<Index>:$indices, UnitAttr:$streaming);
  let assemblyFormat = "(`streaming` $streaming^)? $value `into` $field `[` $indices `]` attr-dict `:` type($field)";
}

def Stencil_ReadPairOp : Stencil_Op<"read_pair", [ElementOf<"first", "memory">, ElementOf<"second", "memory">]> {
  let summary = "Reads an element of a field or table and the next one in memory, with one instruction";
  let description = [{ The first element must be at an even position, and `stencil.has_pairs` must hold. }];
  let arguments = (ins Arg<Memory, "", [MemRead]>:$memory, Variadic<Index>:$indices);
  let results = (outs AnyType:$first, AnyType:$second);
  let assemblyFormat = "$memory `[` $indices `]` attr-dict `:` type($memory)";
}

def Stencil_WritePairOp : Stencil_Op<"write_pair", [ElementOf<"first", "field">, ElementOf<"second", "field">]> {
  let summary = "Writes an element of a field and the next one in memory, which are aligned as for `stencil.read_pair`";
  let arguments = (ins AnyType:$first, AnyType:$second, Arg<Field, "", [MemWrite]>:$field, Variadic<Index>:$indices);
  let assemblyFormat = "$first `,` $second `into` $field `[` $indices `]` attr-dict `:` type($field)";
}

def Stencil_PrefetchOp : Stencil_Op<"prefetch"> {
  let summary = "Starts to bring an element, which need not exist, into the cache";
  let description = [{
    With `far` the element goes only to level 2. With `exclusive` the core also gets the right to write its cache line.
  }];
  let arguments = (ins Memory:$memory, Variadic<Index>:$indices, UnitAttr:$far, UnitAttr:$exclusive);
  let assemblyFormat = [{
    (`far` $far^)? (`exclusive` $exclusive^)? $memory `[` $indices `]` attr-dict `:` type($memory)
  }];
}

// `stencil.swap` changes a field's address. `stencil.address` and `stencil.has_pairs` are therefore declared as reads,
// so that no pass hoists them out of a `stencil.repeat`.

def Stencil_AddressOp : Stencil_Op<"address"> {
  let summary = "The address of an element of a field, as an `llvm.ptr`";
  let arguments = (ins Arg<Field, "", [MemRead]>:$field, Variadic<Index>:$indices);
  let results = (outs AnyType:$address);
  let assemblyFormat = "$field `[` $indices `]` attr-dict `:` type($field) `->` type($address)";
}

def Stencil_HasPairsOp : Stencil_Op<"has_pairs"> {
  let summary = "Whether each even position along the contiguous dimension is aligned for two elements";
  let arguments = (ins Arg<Memory, "", [MemRead]>:$memory);
  let results = (outs I1:$aligned);
  let assemblyFormat = "$memory attr-dict `:` type($memory)";
}

def Stencil_StrideOp : Stencil_Op<"stride", [NoMemoryEffect]> {
  let summary = "The distance, in elements, between neighbouring positions of a field along a dimension";
  let arguments = (ins Field:$field, FlatSymbolRefAttr:$dim);
  let results = (outs Index:$stride);
  let assemblyFormat = "$field `[` $dim `]` attr-dict `:` type($field)";
}

def Stencil_OutgrowsCacheOp : Stencil_Op<"outgrows_cache"> {
  let summary = "Whether a kernel that touches this many bytes outgrows the caches of the CPU that runs the call";
  let arguments = (ins Index:$bytes);
  let results = (outs I1:$outgrows);
  let assemblyFormat = "$bytes attr-dict";
}

def Stencil_WholeVectorOp : Stencil_Op<"whole_vector", [NoMemoryEffect]> {
  let summary = "Whether `0 <= offset < length` in all lanes of the enclosing vector loop; `offset` grows by 1 a lane";
  let arguments = (ins Index:$offset, Index:$length);
  let results = (outs I1:$whole);
  let assemblyFormat = "$offset `below` $length attr-dict";
}

def Stencil_VectorOriginOp : Stencil_Op<"vector_origin"> {
  let summary = "Starts each vector of the enclosing vector loop at `index` plus a multiple of the vector's length";
  let description = [{ Without this op, vectors count from the kernel's phase, or else from zero. }];
  let arguments = (ins Index:$index);
  let assemblyFormat = "$index attr-dict";
}

def Stencil_LeaveOp : Stencil_Op<"leave"> {
  let summary = "Returns from a kernel's function at once, which `scf` has no op for";
  let assemblyFormat = "attr-dict";
}
