//! The passes that only GPU code goes through.

mod outline;

pub use outline::outline;
