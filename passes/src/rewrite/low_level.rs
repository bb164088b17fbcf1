//! Builders for the ops of `llvm`, `func` and `vector` that the last passes emit.

use stencil_dialects::prelude::*;

use crate::target::cpu::LINE_BYTES;

/// Extends [`Builder`] with methods that emit addresses, memory accesses, calls and vector ops.
pub trait LowLevel: Copy {
    fn builder(self) -> Builder;

    fn i64(self, number: i64) -> Value {
        self.builder().int(self.builder().ctx().int(64), number)
    }

    /// Converts an index, or a vector of them, to `i64`.
    fn widen(self, number: Value) -> Value {
        self.builder().resize(number, number.ty().with_element(self.builder().ctx().int(64)))
    }

    /// Emits the address `base + offset`, in units of `element`. A vector of offsets gives a vector of addresses.
    fn gep(self, base: Value, element: Type, offset: Value) -> Value {
        let dynamic = ("rawConstantIndices", self.builder().ctx().i32s_attr(&[i32::MIN]));
        let ty = offset.ty().with_element(base.ty());
        self.builder().value(LlvmOp::Gep, &[base, self.widen(offset)], ty, &[dynamic, ("elem_type", element.attr())])
    }

    /// Emits the address of a word in an array of 8-byte words.
    fn word(self, base: Value, number: usize) -> Value {
        self.gep(base, self.builder().ctx().int(64), self.i64(number as i64))
    }

    fn load_from(self, address: Value, ty: Type) -> Value {
        self.builder().value(LlvmOp::Load, &[address], ty, &[alignment(ty)])
    }

    fn store_to(self, address: Value, value: Value) -> Op {
        self.builder().op(LlvmOp::Store, &[value, address], &[], &[alignment(value.ty())])
    }

    /// Stores an aligned vector with a non-temporal store, which bypasses the caches.
    fn stream_to(self, address: Value, vector: Value) {
        let (ctx, ty) = (self.builder().ctx(), vector.ty());
        let bytes = ty.element().bytes() * ty.lanes().unwrap_or(1) as i64;
        let attrs = [("alignment", ctx.i64_attr(bytes.min(LINE_BYTES))), ("nontemporal", ctx.unit_attr())];
        self.builder().op(LlvmOp::Store, &[vector, address], &[], &attrs);
    }

    /// Reads a number of any type from memory, where a bool is a byte and an index has 64 bits.
    fn load_number(self, address: Value, ty: Type) -> Value {
        self.decode(self.load_from(address, memory_type(ty)), ty)
    }

    /// Converts a number from its form in memory to the type `ty`.
    fn decode(self, stored: Value, ty: Type) -> Value {
        let builder = self.builder();
        match ty.kind() {
            TypeKind::Int(1) => builder.cmpi(IntPredicate::Ne, stored, builder.zero(stored.ty())),
            TypeKind::Index => builder.resize(stored, ty),
            _ => stored,
        }
    }

    /// Converts a number to its form in memory.
    fn encode(self, number: Value) -> Value {
        let (builder, ty) = (self.builder(), number.ty());
        match ty.kind() {
            TypeKind::Int(1) => builder.cast(Arith::ExtUI, number, memory_type(ty)),
            TypeKind::Index => self.widen(number),
            _ => number,
        }
    }

    fn alloca(self, element: Type, count: Value) -> Value {
        let pointer = self.builder().ctx().pointer(0);
        self.builder().value(LlvmOp::Alloca, &[self.widen(count)], pointer, &[("elem_type", element.attr())])
    }

    fn address_of(self, symbol: &str) -> Value {
        let ctx = self.builder().ctx();
        self.builder().value(LlvmOp::AddressOf, &[], ctx.pointer(0), &[("global_name", ctx.symbol_attr(symbol))])
    }

    fn private_constant(self, symbol: &str, ty: Type, value: Attr) {
        let ctx = self.builder().ctx();
        let attrs = [
            ("sym_name", ctx.string_attr(symbol)),
            ("global_type", ty.attr()),
            ("value", value),
            ("constant", ctx.unit_attr()),
            ("linkage", ctx.parse_attr("#llvm.linkage<private>")),
        ];
        self.builder().op_with_regions(LlvmOp::Global, &[], &[], &attrs, &[None]);
    }

    /// Emits an `llvm.func` that returns `result` or nothing. Without a body it is a declaration.
    fn function(self, symbol: &str, inputs: &[Type], result: Option<Type>, body: Option<Block>) -> Op {
        let ctx = self.builder().ctx();
        let attrs = [
            ("sym_name", ctx.string_attr(symbol)),
            ("function_type", ctx.llvm_function(inputs, result).attr()),
            ("no_unwind", ctx.unit_attr()),
        ];
        self.builder().op_with_regions(LlvmOp::Func, &[], &[], &attrs, &[body])
    }

    /// Calls a function of the runtime, declaring it in `module` if need be. Indices are passed as `i64`.
    fn call_runtime(self, module: Op, function: &str, arguments: &[Value], result: Option<Type>) -> Op {
        let (builder, symbol) = (self.builder(), format!("stencil_rt_{function}"));
        let arguments: Vec<_> = arguments.iter().map(|&argument| self.encode(argument)).collect();
        if !has_symbol(module, &symbol) {
            let inputs: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
            Builder::at_start(module.body(), module.loc()).function(&symbol, &inputs, result, None);
        }
        builder.call(&symbol, &arguments, result)
    }

    fn call(self, symbol: &str, arguments: &[Value], result: Option<Type>) -> Op {
        let (builder, ctx) = (self.builder(), self.builder().ctx());
        let attrs = [
            ("callee", ctx.symbol_attr(symbol)),
            ("operandSegmentSizes", ctx.i32s_attr(&[arguments.len() as i32, 0])),
            ("op_bundle_sizes", ctx.i32s_attr(&[])),
        ];
        builder.op(LlvmOp::Call, arguments, result.as_slice(), &attrs)
    }

    fn broadcast(self, number: Value, lanes: usize) -> Value {
        let (builder, ty) = (self.builder(), number.ty().vector_of(lanes));
        number
            .constant()
            .map_or_else(|| builder.cast(VectorOp::Broadcast, number, ty), |attr| builder.constant(ty, attr))
    }

    fn vector_of(self, lanes: &[Value]) -> Value {
        let (builder, ty) = (self.builder(), lanes[0].ty().vector_of(lanes.len()));
        let insert =
            |vector, (number, &lane)| builder.value(LlvmOp::InsertElement, &[vector, lane, self.i64(number)], ty, &[]);
        (0..).zip(lanes).fold(builder.zero(ty), insert)
    }

    fn lane(self, vector: Value, number: usize) -> Value {
        self.builder().value(LlvmOp::ExtractElement, &[vector, self.i64(number as i64)], vector.ty().element(), &[])
    }

    /// Emits the vector 0, 1, 2, ...
    fn lane_numbers(self, element: Type, lanes: usize) -> Value {
        let (ty, numbers) = (element.vector_of(lanes), (0..lanes as i64).map(|lane| element.int_attr(lane)));
        self.builder().value(Arith::Constant, &[], ty, &[("value", ty.elements_attr(&numbers.collect::<Vec<_>>()))])
    }

    /// Emits a test of whether any lane of a mask is set.
    fn any_lane(self, mask: Value) -> Value {
        let kind = ("kind", self.builder().ctx().parse_attr("#vector.kind<or>"));
        self.builder().value(VectorOp::Reduction, &[mask], mask.ty().element(), &[kind])
    }

    /// Emits the minimum of a vector's signed integers.
    fn least_lane(self, vector: Value) -> Value {
        let kind = ("kind", self.builder().ctx().parse_attr("#vector.kind<minsi>"));
        self.builder().value(VectorOp::Reduction, &[vector], vector.ty().element(), &[kind])
    }

    /// Loads a vector, in which masked-off lanes read nothing and hold zero. `address` is either the address of lane 0
    /// or a vector with one address per lane.
    fn load_lanes(self, address: Value, ty: Type, mask: Option<Value>) -> Value {
        let builder = self.builder();
        let is_gather = address.ty().lanes().is_some();
        if mask.is_none() && !is_gather {
            return self.load_from(address, ty);
        }
        let name = if is_gather { LlvmOp::Gather } else { LlvmOp::MaskedLoad };
        builder.value(name, &[address, self.mask_or_all(mask, ty), builder.zero(ty)], ty, &[lane_alignment(ty)])
    }

    /// Stores the lanes of a vector that `mask` selects, to consecutive elements or to one address per lane.
    fn store_lanes(self, address: Value, vector: Value, mask: Option<Value>) -> Op {
        let is_scatter = address.ty().lanes().is_some();
        if mask.is_none() && !is_scatter {
            return self.store_to(address, vector);
        }
        let name = if is_scatter { LlvmOp::Scatter } else { LlvmOp::MaskedStore };
        self.builder().op(
            name,
            &[vector, address, self.mask_or_all(mask, vector.ty())],
            &[],
            &[lane_alignment(vector.ty())],
        )
    }

    /// Returns a condition, with a hint to LLVM that it is nearly always true.
    fn likely(self, condition: Value) -> Value {
        self.builder().value(LlvmOp::Expect, &[condition, self.builder().bool(true)], condition.ty(), &[])
    }

    /// Passes an index through empty inline assembly, so that LLVM can infer nothing about it.
    fn opaque(self, index: Value) -> Value {
        let (builder, ctx) = (self.builder(), self.builder().ctx());
        let attrs = [("asm_string", ctx.string_attr("")), ("constraints", ctx.string_attr("=r,0"))];
        builder.resize(builder.value(LlvmOp::InlineAsm, &[self.widen(index)], ctx.int(64), &attrs), index.ty())
    }

    /// Emits a CPU's prefetch of an address, which need not be valid. With `is_far`, the data goes only to the level 2
    /// cache. With `is_exclusive`, it is fetched in order to be written.
    fn prefetch_address(self, address: Value, is_far: bool, is_exclusive: bool) {
        let (ctx, locality) = (self.builder().ctx(), if is_far { 2 } else { 3 });
        let hints = [("rw", is_exclusive.into()), ("hint", locality), ("cache", 1)];
        let hints = hints.map(|(name, value)| (name, ctx.int(32).int_attr(value)));
        self.builder().op(LlvmOp::Prefetch, &[address], &[], &hints);
    }

    /// Emits a prefetch into a GPU's L2 cache. It is inline assembly because LLVM's intrinsic requires sm_90, although
    /// every GPU has the instruction.
    fn prefetch_global(self, address: Value) {
        let (builder, ctx) = (self.builder(), self.builder().ctx());
        let attrs = [
            ("asm_string", ctx.string_attr("prefetch.global.L2 [$0];")),
            ("constraints", ctx.string_attr("l")),
            ("has_side_effects", ctx.unit_attr()),
        ];
        builder.op(LlvmOp::InlineAsm, &[builder.cast(LlvmOp::AddrSpaceCast, address, ctx.pointer(1))], &[], &attrs);
    }

    /// Copies an `i32` or `i64` on a GPU in a way that fixes its width. LLVM would otherwise widen the arithmetic on
    /// offsets, which takes three instructions instead of one.
    fn keep_narrow(self, number: Value) -> Value {
        let ctx = self.builder().ctx();
        let attrs = [
            (
                "intrin",
                ctx.string_attr(if number.ty().bits() == 32 { "llvm.nvvm.move.i32" } else { "llvm.nvvm.move.i64" }),
            ),
            ("operandSegmentSizes", ctx.i32s_attr(&[1, 0])),
            ("op_bundle_sizes", ctx.i32s_attr(&[])),
        ];
        self.builder().value(LlvmOp::CallIntrinsic, &[number], number.ty(), &attrs)
    }

    fn mask_or_all(self, mask: Option<Value>, like: Type) -> Value {
        mask.unwrap_or_else(|| self.builder().int(like.with_element(like.ctx().bool()), 1))
    }

    /// Emits the greatest multiple of `step` that is at most `number`, which may be negative.
    fn round_down(self, number: Value, step: i64) -> Value {
        let builder = self.builder();
        if let Some(number) = number.constant_int() {
            return builder.index(number - number.rem_euclid(step));
        }
        let positive = builder.addi(number, builder.index((1 << 60) / step * step));
        builder.subi(number, builder.remui(positive, builder.index(step)))
    }

    /// Rounds `index` down to `phase` plus a multiple of `step`. A missing `phase` stands for zero.
    fn round_down_from(self, phase: Option<Value>, index: Value, step: i64) -> Value {
        let builder = self.builder();
        match phase {
            Some(phase) => builder.addi(self.round_down(builder.subi(index, phase), step), phase),
            None => self.round_down(index, step),
        }
    }

    /// Emits `length / size`, rounded up, for a length that is not negative.
    fn pieces(self, length: Value, size: Value) -> Value {
        let builder = self.builder();
        builder.divui(builder.addi(length, builder.subi(size, builder.index(1))), size)
    }

    /// Emits `stop - start`, or zero if that is negative.
    fn length(self, start: Value, stop: Value) -> Value {
        self.builder().maxsi(self.builder().subi(stop, start), self.builder().index(0))
    }
}

impl LowLevel for Builder {
    fn builder(self) -> Builder {
        self
    }
}

/// Whether a module declares or defines a symbol. Declarations come first, so the search usually ends early.
pub fn has_symbol(module: Op, symbol: &str) -> bool {
    let mut ops = std::iter::successors(module.body().first(), |op| op.next());
    ops.any(|op| op.attr("sym_name").and_then(Attr::as_string).as_deref() == Some(symbol))
}

/// Returns the type that a number has in memory, where a bool is a byte and an index has 64 bits.
pub fn memory_type(ty: Type) -> Type {
    match ty.kind() {
        TypeKind::Int(1) => ty.ctx().int(8),
        TypeKind::Index => ty.ctx().int(64),
        _ => ty,
    }
}

/// Returns the `alignment` attribute of a load or store. A vector is aligned only as its elements are.
fn alignment(ty: Type) -> (&'static str, Attr) {
    ("alignment", ty.ctx().i64_attr(ty.element().bytes()))
}

/// Returns the `alignment` attribute of a masked load or store, a gather or a scatter, which take it as an `i32`.
fn lane_alignment(ty: Type) -> (&'static str, Attr) {
    ("alignment", ty.ctx().int(32).int_attr(ty.element().bytes()))
}

/// Makes an `llvm.store` bypass the caches.
pub fn set_nontemporal(store: Op) {
    store.set_attr("nontemporal", store.ctx().unit_attr());
}

pub fn is_nontemporal(store: Op) -> bool {
    store.attr("nontemporal").is_some()
}

/// Says that if any lane of a vector makes an `llvm.load`, the inactive lanes within the loop's range can make it too.
pub fn set_unmasked(load: Op) {
    load.set_attr("stencil.unmasked", load.ctx().unit_attr());
}

pub fn is_unmasked(load: Op) -> bool {
    load.attr("stencil.unmasked").is_some()
}
