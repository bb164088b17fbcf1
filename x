#!/usr/bin/env bash
# The project's one script. `./x NAME` installs what the command NAME needs, and then calls `command_NAME`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

readonly LLVM_VERSION=22
readonly LLVM_PACKAGES=(
    "libmlir-$LLVM_VERSION-dev" "mlir-$LLVM_VERSION-tools" "llvm-$LLVM_VERSION-dev" "llvm-$LLVM_VERSION-tools"
    "libpolly-$LLVM_VERSION-dev" "libclang-$LLVM_VERSION-dev" "clang-$LLVM_VERSION" libzstd-dev zlib1g-dev g++
)
readonly PYTHON_TOOLS=(ruff==0.17.8 mypy==2.5.0 uv==0.13.15 maturin==1.16.0 patchelf==0.19.3.0 nvidia-cuda-nvcc-cu12==12.9.86)
# ICON4Py needs the oldest GT4Py that we support, so the newest has an environment of its own, with JAX for its fields.
readonly NEWEST_GT4PY=(gt4py==1.2.6 jax==0.12.2 pytest)
readonly ARM=aarch64-unknown-linux-gnu ARM_RUST=1.94
readonly TOOLS=$PWD/.tools
readonly VENV=$PWD/.venv
readonly NEWEST_VENV=$VENV/newest-gt4py
readonly PTX_EMU=$PWD/../shared/ptx-emu/ptx-emu
readonly TARGET=${CARGO_TARGET_DIR:-$PWD/target}
# This prefix runs a command in python/, on the development build of the package and the tools.
readonly IN_PYTHON_FOLDER=(env -C python "PYTHONPATH=$TARGET/python" "STENCIL_BIN=$TARGET/debug")
# These filters select the integration tests of `./x check`: the snapshots, some fuzz seeds, and quick comparisons with
# the interpreter.
readonly QUICK_TESTS=(
    snapshots:: bad_input:: fuzz::a_few regressions:: columns:: solvers:: checked:: guarded_reads:: specialization::
    reference::
)

usage() {
    cat <<'END'
usage: ./x COMMAND [ARGUMENTS]

  demo      Compile, verify and time ICON's diffusion programs, and write their PTX. Arguments go to stencil-run.
  python    Make .venv, with the package stencil_mlir, GT4Py and ICON4Py.
  check     Run what a change to the compiler most often breaks. This is the quick subset of `test`.
  test      Run the lints, the cargo tests, the lit tests, the Fortran example and the Python tests.
  lit       Run the lit tests alone. Arguments go to lit, as in `./x lit lit/fuse`.
  pytest    Run the Python tests alone. Arguments go to pytest.
  fuzz      Hunt for faults with generated programs and damaged files. See `./x fuzz --help` and docs/testing.md.
  lint      Run rustfmt, clippy, rustdoc, ruff and mypy.
  bench     Race ICON4Py's programs and our examples on our backends and their peers. See `./x bench --help`.
  compile-time  Time the compiler on programs that grow tenfold. See `./x compile-time --help`.
  column-race   Race column functions against their MLIR, Numba and Fortran. See `./x column-race --help`.
  merging   Time merged calls against separate ones in ICON4Py. See `./x merging --help`.
  pack      Pack those programs with stencil-replay, to check and time them on a GPU. See `./x pack --help`.
  gpu-kit   Write archives that test and race the backend `gpu` with CuPy, with no network. See `./x gpu-kit --help`.
  fortran   Install the CMake package in target/, and build and run examples/fortran. Arguments go to the example.
  mpi       Build libstencil_mpi.so beside the tools, which several ranks need.
  partitions  Count the messages and halo bytes of a grid in up to 1,024 parts. See `./x partitions --help`.
  recording Time ICON4Py's whole step, recorded against plain. See `./x recording --help`.
  arm       Cross-build both diffusion programs for Neoverse V2, and verify them under qemu.
  wheel     Build the wheel, which needs no LLVM, into target/wheels.
  installs  Install in each of five ways outside the checkout, and verify each: wheel pip cargo crate cmake.
  llvm      Print the prefix of LLVM, or say what to install. It installs nothing.
  cargo     Run cargo with LLVM's variables set, as in `./x cargo build --release`.
END
}

step() { printf '\n== %s\n' "$*" >&2; }
fail() { printf 'x: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

# Dependencies

# install_packages WHAT PACKAGE...: installs Debian packages. WHAT names them in messages.
install_packages() {
    local what=$1 as_root=()
    shift
    have apt-get || fail "$what is missing, and there is no apt-get to install it with. On Debian it is: $*"
    ((EUID == 0)) || as_root=(sudo)
    step "Installing $what"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >&2 ||
        fail "could not install $what ($*)"
}

is_complete_llvm() {
    [[ -x $1/bin/llvm-config && $("$1/bin/llvm-config" --version) == "$LLVM_VERSION".* ]] &&
        [[ -x $1/bin/mlir-tblgen && -x $1/bin/FileCheck && -f $1/lib/libMLIRCAPIIR.a && -f $1/lib/libPolly.a ]] &&
        compgen -G "$1/lib/libclang*" >/dev/null
}

find_llvm() {
    local prefix
    for prefix in "$("llvm-config-$LLVM_VERSION" --prefix 2>/dev/null)" "$(llvm-config --prefix 2>/dev/null)" \
        "/usr/lib/llvm-$LLVM_VERSION"; do
        if is_complete_llvm "$prefix"; then
            echo "$prefix"
            return
        fi
    done
    return 1
}

need_llvm() {
    local prefix=${MLIR_SYS_220_PREFIX:-}
    if [[ -z $prefix ]] && ! prefix=$(find_llvm); then
        install_packages "LLVM and MLIR $LLVM_VERSION" "${LLVM_PACKAGES[@]}"
        prefix=$(find_llvm) || fail "cannot find LLVM $LLVM_VERSION; set MLIR_SYS_220_PREFIX to its prefix"
    fi
    [[ -x $prefix/bin/llvm-config ]] || fail "MLIR_SYS_220_PREFIX is $prefix, which has no bin/llvm-config"
    local version
    version=$("$prefix/bin/llvm-config" --version)
    [[ $version == "$LLVM_VERSION".* ]] || fail "MLIR_SYS_220_PREFIX is $prefix, which has LLVM $version, not $LLVM_VERSION"
    [[ -x $prefix/bin/mlir-tblgen ]] || fail "MLIR_SYS_220_PREFIX is $prefix, which has LLVM but not MLIR"
    export MLIR_SYS_220_PREFIX=$prefix TABLEGEN_220_PREFIX=$prefix LLVM_SYS_221_PREFIX=$prefix PATH=$prefix/bin:$PATH
}

need_toolchain() {
    have cargo || fail "cargo is missing; install Rust with rustup"
    need_llvm
    have nc-config && have pkg-config || install_packages NetCDF libnetcdf-dev pkg-config
}

# Installs ruff, mypy, uv, maturin and NVIDIA's ptxas, in a virtual environment of their own.
need_python_tools() {
    if [[ $(cat "$TOOLS/installed" 2>/dev/null) != "$TOOLS ${PYTHON_TOOLS[*]}" ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || install_packages Python python3-venv
        step "Installing ${PYTHON_TOOLS[*]}"
        python3 -m venv --clear "$TOOLS"
        "$TOOLS/bin/pip" install --quiet --disable-pip-version-check "${PYTHON_TOOLS[@]}"
        ln -s "$TOOLS"/lib/python*/site-packages/nvidia/cuda_nvcc/bin/ptxas "$TOOLS/bin/"
        echo "$TOOLS ${PYTHON_TOOLS[*]}" >"$TOOLS/installed"
    fi
    export PTXAS=${PTXAS:-$TOOLS/bin/ptxas}
    # maturin looks for patchelf on PATH.
    export PATH=$PATH:$TOOLS/bin
}

need_fortran() {
    have gfortran && have cmake && have make || install_packages "gfortran and CMake" gfortran cmake make
}

# Installs flang, the tests' second Fortran compiler, and its OpenMP runtime. Without apt-get, their tests are skipped.
need_flang() {
    have "flang-$LLVM_VERSION" && compgen -G "/usr/lib/llvm-$LLVM_VERSION/lib/libomp.so*" >/dev/null || ! have apt-get ||
        install_packages flang "flang-$LLVM_VERSION" "libomp-$LLVM_VERSION-dev"
}

need_mpi() {
    have mpicc && have mpirun && echo '#include <metis.h>' | cc -E - &>/dev/null ||
        install_packages "Open MPI and METIS" libopenmpi-dev openmpi-bin libmetis-dev
}

# Sets ARM_CARGO to a cargo that can build for aarch64. If rustup cannot add that target, conda-forge's Rust is used.
need_arm_rust() {
    local conda=$TARGET/arm-rust
    ARM_CARGO=(cargo)
    [[ -d $(rustc --print target-libdir --target "$ARM") ]] && return
    if [[ ! -x $conda/bin/cargo ]]; then
        timeout 120 rustup target add "$ARM" && return
        have micromamba || fail "Rust's standard library for $ARM is missing; install it with: rustup target add $ARM"
        micromamba create --quiet --yes --no-deps --prefix "$conda" --channel conda-forge "rust=$ARM_RUST" \
            "rust-std-$ARM=$ARM_RUST" "rust-std-$(rustc --print host-tuple)=$ARM_RUST"
    fi
    ARM_CARGO=(env "RUSTC=$conda/bin/rustc" "$conda/bin/cargo")
}

need_lints() {
    cargo fmt --version &>/dev/null && cargo clippy --version &>/dev/null || rustup component add rustfmt clippy
    need_python_tools
}

# Prints the path of a Python that ICON4Py supports, or fails.
find_python() {
    local python
    for python in python3.12 python3.13 python3.14 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[234].*/bin/python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info[:3] in [(3, 13, 10), (3, 14, 1)])' 2>/dev/null; then
            command -v "$python"
            return
        fi
    done
    return 1
}

# Installs the dependencies of the Python package and of its tests in .venv. If this machine has no suitable Python, uv
# fetches one.
need_venv() {
    need_python_tools
    local wanted
    wanted="$VENV $(cksum <pyproject.toml)"
    if [[ $(cat "$VENV/installed" 2>/dev/null) != "$wanted" ]]; then
        step "Installing GT4Py and ICON4Py"
        "$VENV/bin/python" -c '' 2>/dev/null ||
            "$TOOLS/bin/uv" venv --quiet --clear --seed --python "${PYTHON:-$(find_python || echo 3.12)}" "$VENV"
        "$TOOLS/bin/uv" pip install --quiet --compile-bytecode --python "$VENV" --requirements pyproject.toml --all-extras
        echo "$wanted" >"$VENV/installed"
    fi
}

need_newest_gt4py() {
    if [[ $(cat "$NEWEST_VENV/installed" 2>/dev/null) != "$NEWEST_VENV ${NEWEST_GT4PY[*]}" ]]; then
        step "Installing ${NEWEST_GT4PY[*]}"
        "$TOOLS/bin/uv" venv --quiet --clear --python "$VENV/bin/python" "$NEWEST_VENV"
        "$TOOLS/bin/uv" pip install --quiet --python "$NEWEST_VENV" "${NEWEST_GT4PY[@]}"
        echo "$NEWEST_VENV ${NEWEST_GT4PY[*]}" >"$NEWEST_VENV/installed"
    fi
}

# Commands

command_demo() {
    need_toolchain
    step "Building"
    cargo build --workspace --bins
    mkdir -p "$TARGET/demo"
    local program
    for program in diffusion_vn diffusion_w; do
        step "examples/$program.mlir"
        "$TARGET/debug/stencil-run" "examples/$program.mlir" --verify --time --emit-ptx "$TARGET/demo/$program.ptx" "$@"
    done
}

command_python() {
    need_toolchain
    need_venv
    step "Building stencil_mlir"
    "$TOOLS/bin/uv" pip install --python "$VENV" --reinstall-package stencil-mlir --no-deps .
    step "Ready. Try: .venv/bin/python examples/jablonowski_williamson.py"
}

# Assembles the development build of the Python package in $TARGET/python, once for each run of this script. What `./x
# python` has installed is left alone.
need_development_package() {
    [[ -z ${has_development_package:-} ]] || return 0
    need_toolchain
    need_venv
    cargo build --workspace --lib --bins --example models
    "$TARGET/debug/examples/models" "$TARGET/models" >/dev/null
    rm -rf "$TARGET/python"
    mkdir "$TARGET/python"
    cp -r python/stencil_mlir "$TARGET/python/"
    ln -sf "$TARGET/debug/lib_native.so" "$TARGET/python/stencil_mlir/_native.abi3.so"
    has_development_package=1
}

command_pytest() {
    need_development_package
    pytest_on_cpu "$@"
    pytest_on_emulator "$@"
}

pytest_on_cpu() {
    step "pytest: cpu"
    "${IN_PYTHON_FOLDER[@]}" "$VENV/bin/pytest" --quiet "$@"
}

pytest_on_emulator() {
    local backend
    for backend in stencil_mlir.gt4py:gpu_staged device:gpu; do
        if [[ -x $PTX_EMU ]]; then
            step "pytest: $backend, on an emulated GPU"
            STENCIL_BACKEND=$backend "$PTX_EMU" "${IN_PYTHON_FOLDER[@]}" "$VENV/bin/pytest" --quiet "$@" --only-backend
        else
            step "pytest: $backend is skipped, as there is no $PTX_EMU"
        fi
    done
}

# Runs the tests that depend on GT4Py's version against the newest GT4Py, on which ICON4Py cannot run.
test_newest_gt4py() {
    need_newest_gt4py
    step "pytest: cpu, on ${NEWEST_GT4PY[0]}"
    "${IN_PYTHON_FOLDER[@]}" "$NEWEST_VENV/bin/pytest" --quiet \
        tests/cases tests/test_{allocators,backend,binding_again,changing_arguments,gt4py_versions}.py \
        tests/gtscript --ignore tests/gtscript/test_gtscript_tools.py
}

command_fuzz() {
    local emulator=()
    [[ " $* " == *[\ :]gpu* && -x $PTX_EMU ]] && ! have nvidia-smi && emulator=("$PTX_EMU")
    if [[ ${1:-} == gt4py || ${1:-} == gtscript || ${1:-} == columns ]]; then
        need_development_package
        local generator=test/fuzz/gt4py_programs.py
        [[ $1 == gt4py ]] || generator=test/fuzz/gtscript_programs
        [[ $1 != columns ]] || generator=test/fuzz/column_functions.py
        PYTHONPATH=$TARGET/python "${emulator[@]}" "$VENV/bin/python" "$generator" "${@:2}"
        return
    fi
    need_toolchain
    cargo build --workspace --bins
    "${emulator[@]}" "$TARGET/debug/stencil-fuzz" "${@:-cpu}"
}

# Prints the Python files that mypy checks: all but the tests and lit's configuration.
python_sources() {
    "$TOOLS/bin/ruff" check --show-files | sed "s|^$PWD/||" | grep -E '\.pyi?$' | grep -Ev '^lit/|(^|/)tests?/' || true
}

command_lint() {
    need_toolchain
    need_lints
    step rustfmt
    cargo fmt --all --check
    cargo fmt --manifest-path runtime/mpi/Cargo.toml --check
    step clippy
    cargo clippy --workspace --all-targets -- -D warnings
    # This checks the build without NetCDF. Leaving the Python crate out would change the features of syn, and so build
    # melior again.
    cargo clippy --package stencil-mlir --package stencil-python --no-default-features -- -D warnings
    need_mpi
    cargo clippy --manifest-path runtime/mpi/Cargo.toml --target-dir "$TARGET/mpi" -- -D warnings
    step "cargo doc"
    RUSTDOCFLAGS="-D warnings" cargo doc --workspace --no-deps --lib
    step ruff
    "$TOOLS/bin/ruff" check
    "$TOOLS/bin/ruff" format --check
    local sources
    mapfile -t sources < <(python_sources)
    if ((${#sources[@]} > 0)); then
        step mypy
        "$TOOLS/bin/mypy" "${sources[@]}"
    fi
}

# Runs cargo with a checksum of the optional tools that are installed. A test whose tool is missing is compiled as
# ignored (see test/needs), and a new checksum makes cargo compile the tests again.
cargo_for_tests() {
    local tools
    tools=$({
        type -P gfortran "flang-$LLVM_VERSION" nvidia-smi "${PTXAS:-ptxas}" || true
        ls -d "$PTX_EMU" /dev/nvidiactl "$TARGET/debug/libstencil_mpi.so" /usr/lib*/{,*/}libomp.so.5 2>/dev/null || true
    } | cksum)
    STENCIL_TEST_TOOLS=$tools cargo "$@"
}

command_lit() {
    need_toolchain
    cargo build --workspace --bin=stencil-{opt,run}
    local argument tests=(lit)
    for argument; do
        [[ ! -e $argument ]] || tests=()
    done
    STENCIL_BIN=$TARGET/debug lit --succinct --verbose "$@" "${tests[@]}"
}

command_check() {
    need_toolchain
    need_lints
    step rustfmt
    cargo fmt --all --check
    step "Building"
    export STENCIL_BIN=$TARGET/debug
    cargo_for_tests build --workspace --test suite --bin=stencil-{opt,run,compile,fuzz}
    step lit
    command_lit
    step "Unit tests"
    # The last two packages have no tests. With them, each dependency keeps the features that it has in the workspace.
    cargo_for_tests test --quiet --tests --package=stencil-{dialects,passes,fuzz,python}
    step "Quick integration tests"
    cargo_for_tests test --quiet --workspace --test suite -- "${QUICK_TESTS[@]}"
}

# side_by_side FIRST SECOND: runs two functions at once, and fails if either does. The output of SECOND is held back
# until FIRST has passed. A pipeline is used because a background job would ignore SIGINT, which some tests send.
side_by_side() {
    "$2" 2>&1 | tac | tac | {
        "$1" </dev/null
        cat
    }
}

test_python_on_cpu() {
    pytest_on_cpu
    test_newest_gt4py
    step "Generated GT4Py programs"
    command_fuzz gt4py --seeds 0..60
    step "Generated GTScript programs"
    command_fuzz gtscript --seeds 0..15
    command_fuzz columns --seeds 0..30
}

command_test() {
    command_lint
    need_fortran
    need_flang
    command_mpi
    step "cargo test"
    need_development_package
    STENCIL_BIN=$TARGET/debug cargo_for_tests test --workspace
    step lit
    command_lit
    command_fortran 2 20 1
    if [[ -x $PTX_EMU ]]; then
        step "The Fortran example with OpenACC, on an emulated GPU"
        build_fortran_example openacc -DDIFFUSION_OPENACC=ON
        "$PTX_EMU" "$TARGET/fortran/openacc/diffusion" 1 8 1
    else
        step "The Fortran example with OpenACC is skipped, as there is no $PTX_EMU"
    fi
    # The Python tests on the CPU and those on the emulator each keep about one core busy.
    side_by_side test_python_on_cpu pytest_on_emulator
    step "The benchmarks, for their results alone"
    in_bench_environment pytest --quiet bench/tests
    in_bench_environment python -m stencil_bench --grid test/data/grids/torus_24x12.nc --levels 16 --rounds 3 \
        --box 20x9 --programs 'diffusion.*,hmom,pgrad,solver,cartesian.*,columns.*' \
        --backends interpreter,cpu,cpu_h,fortran,fortran_k --json "$TARGET/bench-short.json" --csv "$TARGET/bench-short.csv"
    step "The GPU pack"
    command_pack --grids R2B1 --levels 16 --programs vn,w,hydro --output "$TARGET/pack-short"
    if [[ -x $PTX_EMU ]]; then
        "$PTX_EMU" "$TARGET/pack-short/stencil-replay" "$TARGET/pack-short/R2B1" --no-timing
    else
        step "Running it is skipped, as there is no $PTX_EMU"
    fi
    build_development_wheel --compression-method stored
    test/installs/check "$MLIR_SYS_220_PREFIX" "$VENV/bin/python" "$TARGET"/debug/wheels/*.whl
}

# Runs a command in the benchmarks' environment. The compilers that we race against need the CMake and Ninja of .venv.
in_bench_environment() {
    PATH=$VENV/bin:$PATH PYTHONPATH=$TARGET/python:$PWD/bench STENCIL_MODELS=$TARGET/models \
        STENCIL_BENCH_CACHE=${STENCIL_BENCH_CACHE:-$TARGET/bench-cache} "$@"
}

command_bench() {
    need_development_package
    in_bench_environment python -OO -m stencil_bench "$@"
}

command_compile-time() {
    need_development_package
    in_bench_environment python -m stencil_bench.compile_time "$@"
}

command_column-race() {
    need_development_package
    in_bench_environment python -m stencil_bench.column_race "$@"
}

command_merging() {
    need_development_package
    in_bench_environment python -m stencil_bench.merging "$@"
}

command_pack() {
    need_development_package
    STENCIL_BIN=$TARGET/debug in_bench_environment python -OO -m stencil_pack "$@"
}

# build_fortran_example FOLDER CMAKE_OPTION...: builds examples/fortran against the installed CMake package.
build_fortran_example() {
    local prefix=$TARGET/fortran/prefix build=$TARGET/fortran/$1
    cmake --log-level=WARNING -S "$prefix/share/stencil-mlir/examples/fortran" -B "$build" "-DCMAKE_PREFIX_PATH=$prefix" "${@:2}"
    cmake --build "$build"
}

command_fortran() {
    need_toolchain
    need_fortran
    step "The CMake package"
    rm -rf "$TARGET/fortran"
    cmake --log-level=WARNING -B "$TARGET/fortran/package" -DCMAKE_BUILD_TYPE=Debug "-DSTENCIL_CARGO_DIR=$TARGET"
    cmake --build "$TARGET/fortran/package"
    cmake --install "$TARGET/fortran/package" --prefix "$TARGET/fortran/prefix" >/dev/null
    step "The Fortran example"
    build_fortran_example openmp
    "$TARGET/fortran/openmp/diffusion" "$@"
}

command_mpi() {
    need_toolchain
    need_mpi
    cargo build --locked --manifest-path runtime/mpi/Cargo.toml --target-dir "$TARGET/mpi"
    install -D "$TARGET/mpi/debug/libstencil_mpi.so" "$TARGET/debug/libstencil_mpi.so"
}

command_partitions() {
    command_mpi
    need_development_package
    STENCIL_BIN=$TARGET/debug in_bench_environment python -m stencil_bench.partitions "$@"
}

command_arm() {
    need_toolchain
    have aarch64-linux-gnu-gcc && have qemu-aarch64 ||
        install_packages "a C compiler and an emulator for Arm" gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    need_arm_rust
    step "Building the runtime for $ARM"
    "${ARM_CARGO[@]}" build --locked --ignore-rust-version --package stencil-capi --profile capi --target "$ARM"
    step "Verifying under qemu"
    cargo build --workspace --bins
    STENCIL_BIN=$TARGET/debug STENCIL_ARM_RUNTIME=$TARGET/$ARM/capi/libstencil_capi.a \
        cargo_for_tests test --workspace --test suite -- --ignored libraries::arm
}

command_llvm() {
    [[ -n ${MLIR_SYS_220_PREFIX:-} ]] || find_llvm >/dev/null ||
        fail "LLVM and MLIR $LLVM_VERSION were not found. Set MLIR_SYS_220_PREFIX to their prefix, or on Debian run:
    apt-get install ${LLVM_PACKAGES[*]}"
    need_llvm
    echo "$MLIR_SYS_220_PREFIX"
}

# build_wheel FOLDER MATURIN_ARGUMENT...: builds the Python wheel into FOLDER.
build_wheel() {
    need_llvm
    need_python_tools
    step "Building the wheel"
    rm -f "$1"/stencil_mlir-*.whl
    MATURIN_NO_MISSING_BUILD_BACKEND_WARNING=1 "$TOOLS/bin/maturin" build --out "$@"
}

# Builds an unoptimised wheel with the workspace's features, so that cargo does not build the compiler again.
build_development_wheel() {
    build_wheel "$TARGET/debug/wheels" --profile dev --features stencil-mlir/default --auditwheel skip "$@"
}

command_gpu-kit() {
    need_venv
    local wheel=()
    case " $* " in
        *" --wheel"[\ =]* | *" --help "* | *" -h "*) ;;
        *" --dev "*)
            need_toolchain
            build_development_wheel
            wheel=(--wheel "$TARGET"/debug/wheels/stencil_mlir-*.whl)
            ;;
        *)
            command_wheel
            wheel=(--wheel "$TARGET"/wheels/stencil_mlir-*.whl)
            ;;
    esac
    PYTHONPATH=$PWD/bench "$VENV/bin/python" -m stencil_kit --output "$TARGET/gpu-kit" "${wheel[@]}" "$@"
}

command_recording() {
    need_development_package
    in_bench_environment python -m stencil_bench.recording "$@"
}

command_wheel() {
    need_toolchain
    build_wheel "$TARGET/wheels" --release --auditwheel repair "$@"
}

command_installs() {
    (($# > 0)) || set -- wheel pip cargo crate cmake
    need_toolchain
    need_venv
    have git || install_packages git git
    [[ " $* " != *" cmake "* ]] || need_fortran
    # All installs use one target folder, so that what they share is built once. It is not the checkout's own, where
    # cargo would mistake their builds for the checkout's.
    CARGO_TARGET_DIR=$TARGET/installs test/installs/check "$MLIR_SYS_220_PREFIX" "$VENV/bin/python" "$@"
}

command_cargo() {
    need_toolchain
    cargo_for_tests "$@"
}

case ${1:-} in
    -h | --help | help) usage ;;
    *)
        declare -F "command_${1:-}" >/dev/null || { usage >&2; exit 2; }
        "command_$1" "${@:2}"
        ;;
esac
