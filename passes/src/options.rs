//! The options that all passes share, written `key=value` and separated by spaces.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Cpu,
    Gpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fusion {
    Auto,
    Inline,
    Materialize,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub target: Target,
    pub fusion: Fusion,
    /// The width of the CPU's vectors; 0 for scalar code.
    pub vector_bits: usize,
    /// Whether masked loads and stores cost no more than plain ones.
    pub masks: bool,
    /// The oldest GPU that the PTX runs on.
    pub chip: String,
    /// Whether each decision is reported as a remark.
    pub explain: bool,
    /// The columns in a CPU's tile.
    pub tile: Option<i64>,
    /// The levels that each thread of a GPU computes.
    pub levels: Option<i64>,
    /// The threads of a GPU's block, along a warp's dimension and along the levels.
    pub block: Option<[i64; 2]>,
    /// The levels that a GPU's thread has in flight together: in a scan, and elsewhere.
    pub scan_unroll: Option<i64>,
    pub unroll: Option<i64>,
    /// The most registers that a GPU's thread may use.
    pub registers: Option<i64>,

    /// How many columns ahead a CPU prefetches; 0 for not at all.
    pub prefetch: i64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: Target::Cpu,
            fusion: Fusion::Auto,
            vector_bits: 256,
            masks: false,
            chip: "sm_70".to_owned(),
            explain: false,
            tile: None,
            levels: None,
            block: None,
            scan_unroll: None,
            unroll: None,
            registers: None,

            prefetch: 2,
        }
    }
}

impl FromStr for Options {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut options = Self::default();
        for setting in text.split_whitespace() {
            let (key, value) = setting.split_once('=').ok_or_else(|| format!("expected key=value, not `{setting}`"))?;
            options.set(key, value).map_err(|problem| format!("option `{setting}`: {problem}"))?;
        }
        Ok(options)
    }
}

impl Options {
    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key {
            "target" => self.target = choose(value, &[("cpu", Target::Cpu), ("gpu", Target::Gpu)])?,
            "fusion" => {
                let choices =
                    [("auto", Fusion::Auto), ("inline", Fusion::Inline), ("materialize", Fusion::Materialize)];
                self.fusion = choose(value, &choices)?;
            }
            "vector-bits" => self.vector_bits = choose(value, &[("0", 0), ("128", 128), ("256", 256), ("512", 512)])?,
            "masks" => self.masks = choose(value, &[("true", true), ("false", false)])?,
            "chip" => {
                let chips = ["sm_70", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90"];
                self.chip = choose(value, &chips.map(|chip| (chip, chip)))?.to_owned();
            }
            "explain" => self.explain = choose(value, &[("true", true), ("false", false)])?,
            "tile" => self.tile = Some(count(value, 1 << 20)?),
            "levels" => self.levels = Some(count(value, 1 << 20)?),
            "scan-unroll" => self.scan_unroll = Some(count(value, 16)?),
            "unroll" => self.unroll = Some(count(value, 16)?),
            "registers" => self.registers = Some(count(value, 255)?),

            "prefetch" => self.prefetch = if value == "0" { 0 } else { count(value, 1 << 20)? },

            "block" => {
                let (x, y) = value.split_once('x').unwrap_or((value, "1"));
                let x = count(x, 1024)?;
                self.block = Some([x, count(y, 1024 / x)?]);
            }
            _ => return Err("there is no such option".to_owned()),
        }
        Ok(())
    }
}

fn count(word: &str, most: i64) -> Result<i64, String> {
    word.parse().ok().filter(|count| (1..=most).contains(count)).ok_or_else(|| format!("expected 1 to {most}"))
}

fn choose<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| *name == word).map(|&(_, choice)| choice);
    found.ok_or_else(|| format!("expected {}", choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" or ")))
}
