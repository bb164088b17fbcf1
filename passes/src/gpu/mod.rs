//! The passes that only GPU code goes through.

mod locations;
mod outline;
mod pair;
mod parameters;
mod prefetch;
mod split_interior;
mod unroll;

pub use locations::flatten_locations;
pub use outline::outline;
pub use pair::pair;
pub use prefetch::prefetch;
pub use split_interior::split_interior;
pub use unroll::unroll;
