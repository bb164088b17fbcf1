//! Rust's operators on expressions.

use std::ops::*;

use super::{Expr, Float, Integer, Number};

macro_rules! arithmetic {
    ($($name:ident $method:ident, $assign:ident $assign_method:ident: $ops:expr;)*) => {$(
        impl<T: Number, R: Into<Self>> $name<R> for Expr<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: R) -> Self {
                self.binary($ops, right.into())
            }
        }

        impl<T: Number, R: Into<Self>> $assign<R> for Expr<T> {
            #[track_caller]
            fn $assign_method(&mut self, right: R) {
                *self = self.binary($ops, right.into());
            }
        }

        arithmetic!(@literal f64: Float, $name $method $ops);
        arithmetic!(@literal i64: Integer, $name $method $ops);
    )*};
    (@literal $literal:ty: $role:ident, $name:ident $method:ident $ops:expr) => {
        impl<T: $role> $name<Expr<T>> for $literal {
            type Output = Expr<T>;

            #[track_caller]
            fn $method(self, right: Expr<T>) -> Expr<T> {
                Expr::from(self).binary($ops, right)
            }
        }
    };
}

arithmetic! {
    Add add, AddAssign add_assign: ["arith.addi", "arith.addf"];
    Sub sub, SubAssign sub_assign: ["arith.subi", "arith.subf"];
    Mul mul, MulAssign mul_assign: ["arith.muli", "arith.mulf"];
    Div div, DivAssign div_assign: ["arith.divsi", "arith.divf"];
    Rem rem, RemAssign rem_assign: ["arith.remsi", "arith.remf"];
}

macro_rules! bitwise {
    ($([$($generics:tt)*] $ty:ty: $name:ident $method:ident $op:literal;)*) => {$(
        impl<R: Into<Self>, $($generics)*> $name<R> for Expr<$ty> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: R) -> Self {
                self.binary([$op; 2], right.into())
            }
        }
    )*};
}

bitwise! {
    [] bool: BitAnd bitand "arith.andi";
    [] bool: BitOr bitor "arith.ori";
    [] bool: BitXor bitxor "arith.xori";
    [T: Integer] T: BitAnd bitand "arith.andi";
    [T: Integer] T: BitOr bitor "arith.ori";
    [T: Integer] T: BitXor bitxor "arith.xori";
    [T: Integer] T: Shl shl "arith.shli";
    [T: Integer] T: Shr shr "arith.shrsi";
}

impl Not for Expr<bool> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        Self::compute([self.0], |b, x| b.not(x[0]))
    }
}

impl<T: Number> Neg for Expr<T> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self::compute([self.0], |b, x| match x[0].ty().is_float() {
            true => b.unary("arith.negf", x[0]),
            false => b.subi(b.zero(x[0].ty()), x[0]),
        })
    }
}
