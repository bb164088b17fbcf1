//! The kinds of op that the compiler knows. This is the only file that spells their names.

use stencil_base::Keyword;

use crate::ir::Op;

/// Defines an enum for a group of ops that need no view type of their own.
macro_rules! op_group {
    ($(#[$doc:meta])* $group:ident in $variant:ident { $($case:ident = $name:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $group { $($case),* }

        impl $group {
            /// Returns the op's name, with its dialect.
            pub fn name(self) -> &'static str {
                match self { $(Self::$case => $name),* }
            }

            pub fn of(op: Op) -> Option<Self> {
                if let OpKind::$variant(case) = op.kind() { Some(case) } else { None }
            }

            fn from_name(name: &str) -> Option<Self> {
                [$(Self::$case),*].into_iter().find(|case| case.name() == name)
            }
        }

        impl From<$group> for OpKind {
            fn from(case: $group) -> Self {
                Self::$variant(case)
            }
        }
    };
}

op_group! {
    /// The `arith` and `math` ops that a program may use and whose results are exactly defined. `arith.select` is not
    /// among them, as it has a view of its own.
    Arith in Arith {
        Constant = "arith.constant",
        CmpI = "arith.cmpi",
        CmpF = "arith.cmpf",
        AddI = "arith.addi",
        SubI = "arith.subi",
        MulI = "arith.muli",
        DivSI = "arith.divsi",
        DivUI = "arith.divui",
        RemSI = "arith.remsi",
        RemUI = "arith.remui",
        FloorDivSI = "arith.floordivsi",
        CeilDivSI = "arith.ceildivsi",
        CeilDivUI = "arith.ceildivui",
        MinSI = "arith.minsi",
        MaxSI = "arith.maxsi",
        MinUI = "arith.minui",
        MaxUI = "arith.maxui",
        AndI = "arith.andi",
        OrI = "arith.ori",
        XOrI = "arith.xori",
        ShLI = "arith.shli",
        ShRSI = "arith.shrsi",
        ShRUI = "arith.shrui",
        AbsI = "math.absi",
        IPowI = "math.ipowi",
        AddF = "arith.addf",
        SubF = "arith.subf",
        MulF = "arith.mulf",
        DivF = "arith.divf",
        RemF = "arith.remf",
        NegF = "arith.negf",
        MaximumF = "arith.maximumf",
        MinimumF = "arith.minimumf",
        MaxNumF = "arith.maxnumf",
        MinNumF = "arith.minnumf",
        AbsF = "math.absf",
        CopySign = "math.copysign",
        Sqrt = "math.sqrt",
        Rsqrt = "math.rsqrt",
        Fma = "math.fma",
        FPowI = "math.fpowi",
        Floor = "math.floor",
        Ceil = "math.ceil",
        Trunc = "math.trunc",
        Round = "math.round",
        RoundEven = "math.roundeven",
        IsNan = "math.isnan",
        IsInf = "math.isinf",
        IsFinite = "math.isfinite",
        ExtSI = "arith.extsi",
        ExtUI = "arith.extui",
        TruncI = "arith.trunci",
        ExtF = "arith.extf",
        TruncF = "arith.truncf",
        SIToFP = "arith.sitofp",
        UIToFP = "arith.uitofp",
        FPToSI = "arith.fptosi",
        FPToUI = "arith.fptoui",
        IndexCast = "arith.index_cast",
        IndexCastUI = "arith.index_castui",
        Bitcast = "arith.bitcast",
    }
}

/// Defines the maths functions, each with its name in `stencil.math` and in the `math` dialect.
macro_rules! functions {
    ($($case:ident = $word:literal,)*) => {
        op_group! {
            /// The functions that `stencil.math` computes. A program may also hold one as the op of the `math` dialect,
            /// which `legalize` replaces.
            MathFunction in Function { $($case = concat!("math.", $word),)* }
        }

        impl Keyword for MathFunction {
            const ALL: &[(Self, &str)] = &[$((Self::$case, $word)),*];
        }
    };
}

functions! {
    Exp = "exp",
    Log = "log",
    PowF = "powf",
    Exp2 = "exp2",
    ExpM1 = "expm1",
    Log2 = "log2",
    Log10 = "log10",
    Log1P = "log1p",
    Cbrt = "cbrt",
    Erf = "erf",
    Erfc = "erfc",
    Gamma = "gamma",
    Sin = "sin",
    Cos = "cos",
    Tan = "tan",
    Asin = "asin",
    Acos = "acos",
    Atan = "atan",
    Atan2 = "atan2",
    Sinh = "sinh",
    Cosh = "cosh",
    Tanh = "tanh",
    Asinh = "asinh",
    Acosh = "acosh",
    Atanh = "atanh",
    FMod = "fmod",
}

impl MathFunction {
    /// Returns how many operands the function takes.
    pub fn arity(self) -> usize {
        if matches!(self, Self::PowF | Self::Atan2 | Self::FMod) { 2 } else { 1 }
    }
}

op_group! {
    /// The ops of the `llvm` dialect that the last passes emit.
    LlvmOp in Llvm {
        AddressOf = "llvm.mlir.addressof",
        AddrSpaceCast = "llvm.addrspacecast",
        Alloca = "llvm.alloca",
        Bitcast = "llvm.bitcast",
        Br = "llvm.br",
        Call = "llvm.call",
        CallIntrinsic = "llvm.call_intrinsic",
        Expect = "llvm.intr.expect",
        ExtractElement = "llvm.extractelement",
        Func = "llvm.func",
        Gather = "llvm.intr.masked.gather",
        Gep = "llvm.getelementptr",
        Global = "llvm.mlir.global",
        InlineAsm = "llvm.inline_asm",
        InsertElement = "llvm.insertelement",
        Load = "llvm.load",
        MaskedLoad = "llvm.intr.masked.load",
        MaskedStore = "llvm.intr.masked.store",
        Prefetch = "llvm.intr.prefetch",
        PtrToInt = "llvm.ptrtoint",
        Return = "llvm.return",
        Scatter = "llvm.intr.masked.scatter",
        Select = "llvm.select",
        ShuffleVector = "llvm.shufflevector",
        Store = "llvm.store",
    }
}

op_group! {
    /// The ops of the `vector` dialect that the last passes emit.
    VectorOp in Vector {
        Broadcast = "vector.broadcast",
        Reduction = "vector.reduction",
        Shuffle = "vector.shuffle",
    }
}

op_group! {
    /// The ops of the `gpu` dialect that the last passes emit or read.
    GpuOp in Gpu {
        Barrier = "gpu.barrier",
        Binary = "gpu.binary",
        BlockId = "gpu.block_id",
        Func = "gpu.func",
        Module = "gpu.module",
        Return = "gpu.return",
        ThreadId = "gpu.thread_id",
    }
}

/// Defines a view, which is a typed wrapper of [`Op`], for each listed op. Also defines [`OpKind`] and [`View`].
macro_rules! views {
    ($($view:ident = $name:literal,)*) => {
        $(
            #[doc = concat!("A view of `", $name, "`.")]
            #[derive(Clone, Copy, PartialEq, Eq, Hash)]
            pub struct $view(pub Op);

            impl $view {
                pub fn of(op: Op) -> Option<Self> {
                    op.is(OpKind::$view).then_some(Self(op))
                }

                /// Returns the ops of this kind. They are collected first, so the caller may erase others as it
                /// iterates.
                pub fn among(ops: impl IntoIterator<Item = Op>) -> impl Iterator<Item = Self> {
                    Vec::from_iter(ops.into_iter().filter_map(Self::of)).into_iter()
                }
            }

            impl std::ops::Deref for $view {
                type Target = Op;

                fn deref(&self) -> &Op {
                    &self.0
                }
            }
        )*

        /// The kind of an op.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum OpKind {
            $($view,)*
            Arith(Arith),
            Function(MathFunction),
            Llvm(LlvmOp),
            Vector(VectorOp),
            Gpu(GpuOp),
            /// An op that the compiler neither accepts nor emits itself.
            Foreign,
        }

        /// An op together with its kind, for matching on.
        #[derive(Clone, Copy)]
        pub enum View {
            $($view($view),)*
            Arith(Arith),
            Function(MathFunction),
            Llvm(LlvmOp),
            Vector(VectorOp),
            Gpu(GpuOp),
            Foreign,
        }

        impl OpKind {
            /// Returns the op's name with its dialect, or `None` for a foreign op.
            pub fn name(self) -> Option<&'static str> {
                Some(match self {
                    $(Self::$view => $name,)*
                    Self::Arith(case) => case.name(),
                    Self::Function(case) => case.name(),
                    Self::Llvm(case) => case.name(),
                    Self::Vector(case) => case.name(),
                    Self::Gpu(case) => case.name(),
                    Self::Foreign => return None,
                })
            }

            pub(crate) fn from_name(name: &str) -> Self {
                match name {
                    $($name => Self::$view,)*
                    _ => (Arith::from_name(name).map(Self::Arith))
                        .or(MathFunction::from_name(name).map(Self::Function))
                        .or(LlvmOp::from_name(name).map(Self::Llvm))
                        .or(VectorOp::from_name(name).map(Self::Vector))
                        .or(GpuOp::from_name(name).map(Self::Gpu))
                        .unwrap_or(Self::Foreign),
                }
            }
        }

        impl Op {
            pub fn view(self) -> View {
                match self.kind() {
                    $(OpKind::$view => View::$view($view(self)),)*
                    OpKind::Arith(case) => View::Arith(case),
                    OpKind::Function(case) => View::Function(case),
                    OpKind::Llvm(case) => View::Llvm(case),
                    OpKind::Vector(case) => View::Vector(case),
                    OpKind::Gpu(case) => View::Gpu(case),
                    OpKind::Foreign => View::Foreign,
                }
            }
        }
    };
}

views! {
    DimDecl = "stencil.dim",
    Program = "stencil.program",
    Call = "stencil.call",
    Bounds = "stencil.bounds",
    Load = "stencil.load",
    Store = "stencil.store",
    Apply = "stencil.apply",
    Scan = "stencil.scan",
    Yield = "stencil.yield",
    Piecewise = "stencil.piecewise",
    DomainReduce = "stencil.reduce",
    Loop = "stencil.loop",
    Access = "stencil.access",
    Shift = "stencil.shift",
    At = "stencil.at",
    Index = "stencil.index",
    Valid = "stencil.valid",
    Column = "stencil.column",
    Array = "stencil.array",
    Get = "stencil.get",
    Set = "stencil.set",
    Lookup = "neighbor.lookup",
    Reduce = "neighbor.reduce",
    ReduceYield = "neighbor.yield",
    TableRange = "neighbor.range",
    Order = "neighbor.order",
    Halo = "neighbor.halo",
    Lines = "neighbor.lines",
    Math = "stencil.math",
    Require = "stencil.require",
    Check = "stencil.check",
    Report = "stencil.report",
    Alloc = "stencil.alloc",
    Repeat = "stencil.repeat",
    Swap = "stencil.swap",
    Share = "stencil.share",
    Exchange = "stencil.exchange",
    Wait = "stencil.wait",
    Kernel = "stencil.kernel",
    FieldRead = "stencil.read",
    Entry = "neighbor.entry",
    ReadPair = "stencil.read_pair",
    WritePair = "stencil.write_pair",
    Address = "stencil.address",
    HasPairs = "stencil.has_pairs",
    Stride = "stencil.stride",
    OutgrowsCache = "stencil.outgrows_cache",
    WholeVector = "stencil.whole_vector",
    VectorOrigin = "stencil.vector_origin",
    Leave = "stencil.leave",
    Prefetch = "stencil.prefetch",
    Write = "stencil.write",
    Select = "arith.select",
    If = "scf.if",
    For = "scf.for",
    While = "scf.while",
    ScfYield = "scf.yield",
    ScfCondition = "scf.condition",
    Module = "builtin.module",
}

impl OpKind {
    /// Whether the op computes a number from numbers, with no effect and no region.
    pub fn is_arithmetic(self) -> bool {
        matches!(self, Self::Arith(_) | Self::Select | Self::Function(_) | Self::Math)
    }
}
