"""Packs the benchmark set for a machine that has only the NVIDIA driver. `docs/benchmarks.md` has the usage."""
