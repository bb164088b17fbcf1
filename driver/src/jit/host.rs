//! The CPU that we run on.

use std::sync::OnceLock;

use llvm_sys::target_machine::{LLVMGetDefaultTargetTriple, LLVMGetHostCPUFeatures, LLVMGetHostCPUName};

use super::take_message;

/// In LLVM's words.
#[derive(Debug, Hash)]
pub struct Host {
    pub triple: String,
    pub cpu: String,
    pub features: String,
}

/// Also readies LLVM's back end for this machine.
pub fn host() -> &'static Host {
    static HOST: OnceLock<Host> = OnceLock::new();
    HOST.get_or_init(|| {
        initialize_back_end();
        // SAFETY: each of these returns a string that we own.
        unsafe {
            Host {
                triple: take_message(LLVMGetDefaultTargetTriple()),
                cpu: take_message(LLVMGetHostCPUName()),
                features: with_gathers(take_message(LLVMGetHostCPUFeatures())),
            }
        }
    })
}

impl Host {
    fn has(&self, feature: &str) -> bool {
        self.features.split(',').any(|entry| entry.strip_prefix('+') == Some(feature))
    }

    /// What the vectoriser may use here.
    pub fn vector_options(&self) -> &'static str {
        if self.has("avx512f") && self.has("avx512vl") && self.has("avx512bw") {
            "vector-bits=512 masks=true"
        } else if self.has("avx2") {
            "vector-bits=256 masks=false"
        } else {
            "vector-bits=128 masks=false"
        }
    }
}

fn initialize_back_end() {
    use llvm_sys::target::*;
    // SAFETY: these only fill LLVM's registry of targets, and `host` runs them once.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        LLVMInitializeX86TargetInfo();
        LLVMInitializeX86Target();
        LLVMInitializeX86TargetMC();
        LLVMInitializeX86AsmPrinter();
    }
    // SAFETY: likewise.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        LLVMInitializeAArch64TargetInfo();
        LLVMInitializeAArch64Target();
        LLVMInitializeAArch64TargetMC();
        LLVMInitializeAArch64AsmPrinter();
    }
}

/// For some CPUs LLVM would expand a gather into a branch per lane, which is slower than their slow instruction.
fn with_gathers(features: String) -> String {
    if features.contains("+avx2") { features + ",+fast-gather" } else { features }
}
