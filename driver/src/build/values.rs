//! Several expressions at once.

use super::session::{Id, Ids};
use super::{Expr, Temp, Type};

/// What a closure of the builder returns or carries: an [`Expr`], or a tuple of up to six, an array or a `Vec` of
/// `Values`. A [`column`](super::column()) may also return its arrays, and a loop or a branch in it `()`.
pub trait Values: Sized {
    /// The same shape, with a [`Temp`] for each expression.
    type Temps;

    #[doc(hidden)]
    fn list(&self, ids: &mut Vec<Id>);

    /// The same shape, with other expressions.
    #[doc(hidden)]
    fn with(&self, ids: &mut Ids) -> Self;

    #[doc(hidden)]
    fn temps(&self, ids: &mut Ids) -> Self::Temps;
}

pub fn ids(values: &impl Values) -> Vec<Id> {
    let mut ids = Vec::new();
    values.list(&mut ids);
    ids
}

impl<T: Type> Values for Expr<T> {
    type Temps = Temp<T>;

    fn list(&self, ids: &mut Vec<Id>) {
        ids.push(self.0);
    }

    fn with(&self, ids: &mut Ids) -> Self {
        Self::new(ids.take())
    }

    fn temps(&self, ids: &mut Ids) -> Temp<T> {
        Temp::new(ids.take())
    }
}

impl Values for () {
    type Temps = ();

    fn list(&self, _: &mut Vec<Id>) {}

    fn with(&self, _: &mut Ids) {}

    fn temps(&self, _: &mut Ids) {}
}

impl<V: Values, const N: usize> Values for [V; N] {
    type Temps = [V::Temps; N];

    fn list(&self, ids: &mut Vec<Id>) {
        self.iter().for_each(|part| part.list(ids));
    }

    fn with(&self, ids: &mut Ids) -> Self {
        self.each_ref().map(|part| part.with(ids))
    }

    fn temps(&self, ids: &mut Ids) -> Self::Temps {
        self.each_ref().map(|part| part.temps(ids))
    }
}

impl<V: Values> Values for Vec<V> {
    type Temps = Vec<V::Temps>;

    fn list(&self, ids: &mut Vec<Id>) {
        self.iter().for_each(|part| part.list(ids));
    }

    fn with(&self, ids: &mut Ids) -> Self {
        self.iter().map(|part| part.with(ids)).collect()
    }

    fn temps(&self, ids: &mut Ids) -> Self::Temps {
        self.iter().map(|part| part.temps(ids)).collect()
    }
}

macro_rules! tuples {
    ($(($($part:ident $number:tt),*))*) => {$(
        impl<$($part: Values),*> Values for ($($part,)*) {
            type Temps = ($($part::Temps,)*);

            fn list(&self, ids: &mut Vec<Id>) {
                $(self.$number.list(ids);)*
            }

            fn with(&self, ids: &mut Ids) -> Self {
                ($(self.$number.with(ids),)*)
            }

            fn temps(&self, ids: &mut Ids) -> Self::Temps {
                ($(self.$number.temps(ids),)*)
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));
