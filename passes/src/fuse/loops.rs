//! The marks of [flattened](crate::flatten) loops and of [exchanges](crate::distribute), which no stage may cross.

use std::ops::Range;

use stencil_dialects::prelude::*;

/// A guess at how many turns a loop takes.
const USUAL_TURNS: f64 = 16.0;

/// What the walk backwards has passed.
#[derive(Default)]
pub struct Loops {
    /// Each mark, with the last phase that runs before it.
    marks: Vec<(Op, usize)>,
    /// The last phases of the loops that the current op is in.
    open: Vec<usize>,
    /// The phases of the loops that come after the current op.
    later: Vec<Range<usize>>,
}

impl Loops {
    /// `phase` is one that no stage has yet, and earlier than all.
    pub fn pass(&mut self, mark: Op, phase: usize) {
        self.marks.push((mark, phase));
        match mark.view() {
            View::LoopEnd(_) => self.open.push(phase),
            View::LoopStart(_) => self.later.extend(self.open.pop().map(|last| last..phase)),
            _ => {}
        }
    }

    /// The last phase in which the current op may run.
    pub fn last_phase(&self) -> usize {
        self.marks.last().map_or(0, |mark| mark.1)
    }

    /// Whether both phases lie in one loop that starts after the current op, so that each also runs before the other.
    pub fn repeats_both(&self, a: usize, b: usize) -> bool {
        self.later.iter().any(|phases| phases.contains(&a) && phases.contains(&b))
    }

    /// How often a phase runs for each time that the current op would.
    pub fn turns(&self, phase: usize) -> f64 {
        USUAL_TURNS.powi(self.later.iter().filter(|phases| phases.contains(&phase)).count() as i32)
    }

    /// Moves here the marks that come before a phase, or all that are left.
    pub fn emit_marks(&mut self, builder: Builder, before: Option<usize>) {
        while let Some((mark, _)) = self.marks.pop_if(|mark| before.is_none_or(|phase| phase < mark.1)) {
            builder.adopt(mark);
        }
    }
}
