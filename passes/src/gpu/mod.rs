//! The passes that only GPU code goes through.

mod outline;
mod unroll;

pub use outline::outline;
pub use unroll::unroll;
