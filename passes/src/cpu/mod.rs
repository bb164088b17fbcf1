//! The passes that only CPU code goes through.

mod lanes;
mod outline;
mod vectorize;

pub use outline::outline;
pub use vectorize::vectorize;
