//! What the compiler tells the runtime about the program of one rank.

use serde::{Deserialize, Serialize};

use crate::Signature;

/// What a rank must know to call its program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sharing {
    /// The parameters that a caller passes. Inputs whose halos are exchanged count as written.
    pub signature: Signature,
    /// Differs between programs.
    pub id: u64,
    /// The dimensions that are split.
    pub dims: Vec<String>,
    /// Otherwise they are split into blocks.
    pub is_mesh: bool,
    /// How the program reads beyond a rank's part of a mesh.
    pub steps: Vec<Step>,
}

/// The neighbours in a table of a rank's own points, and of those that earlier steps have reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// The number of the table's parameter.
    pub table: usize,
    /// The number of the dimension of its rows.
    pub source: usize,
    /// And of its entries.
    pub target: usize,
    /// Those earlier steps.
    pub after: Vec<usize>,
    /// The most tables that lead here.
    pub ring: usize,
    /// How a message about its read starts.
    pub place: String,
}
