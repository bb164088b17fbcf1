#!/bin/sh
# Wrote the other files here. It was run once, in this folder, with the tools and the package of commit 49775ea.
set -e
examples=../../../examples
small="--grid R1B0 --levels 6 --size I=5 --size J=4"
mesh="--grid R1B0 --levels 6"

stencil-opt <$examples/diffusion_w.mlir -o text.mlir
stencil-opt <$examples/columns/sedimentation.mlir --mlir-print-op-generic --mlir-print-debuginfo -o generic.mlir
stencil-opt <$examples/conjugate_gradients.mlir --emit-bytecode -o bytecode.mlirbc
stencil-opt text.mlir --stencil-infer-domains --stencil-lower-reductions --stencil-fuse -o fused.mlir
python -c 'import model; model.export("gt4py.mlir")'
for source in text.mlir generic.mlir bytecode.mlirbc gt4py.mlir; do
    stencil-run $source $mesh -o "${source%.*}_results.npz"
done

STENCIL_MLIR_CAPTURE_DIR=saved stencil-run - $mesh <$examples/columns/saturation_adjustment.mlir
mv saved/*.npz columns_capture.npz
STENCIL_MLIR_CAPTURE_DIR=saved stencil-run - $small <../blocks.mlir
mv saved/*.npz halo_capture.npz
rmdir saved

stencil-run text.mlir $mesh --fusion materialize --tune --schedule schedules.json
stencil-compile text.mlir bytecode.mlirbc $mesh --baseline fusion=materialize -o programs.bundle
stencil-compile double.mlir --grid R2B0 --hand-written kernels.json -o hand_written.bundle
