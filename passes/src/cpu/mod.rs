//! The passes that only CPU code goes through.

mod edges;
mod inner_loops;
mod interrupt;
mod lanes;
mod loads;
mod outline;
mod transpose;
mod vectorize;

pub use interrupt::leave_kernels;
pub use outline::outline;
pub use transpose::transpose_scans;
pub use vectorize::vectorize;
