//! The passes that only CPU code goes through.

mod cache_hints;
mod lanes;
mod outline;
mod transpose;
mod vectorize;

pub use cache_hints::add_cache_hints;
pub use outline::outline;
pub use transpose::transpose_scans;
pub use vectorize::vectorize;
