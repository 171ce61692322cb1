#!/usr/bin/env bash
# Installs the Debian packages that Kerf lacks on this machine, and builds it.
#   setup.sh run [MODEL] [OPTION...]   then opens the window, on a sample if no net is given
#   setup.sh test                      then runs the tests
#   setup.sh differential [COUNT]      then compares it with ONNX Runtime on random nets, 5,000 by default
#   setup.sh lint                      then runs the linters
#   setup.sh bench [PART] [OPTION...]  then times it; --help lists the parts
#   setup.sh sanitize address|thread   builds under those sanitizers instead, and runs the tests
#   setup.sh sanitize engine           the same as `address`, without the window and the fuzzers
#   setup.sh fuzz [NAME] [SECONDS]     builds the fuzzers instead, and runs one or each, for 10 minutes by default
#   setup.sh package                   then makes .deb files in build/
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$root/build
venv=${XDG_CACHE_HOME:-$HOME/.cache}/kerf/python-test

build_packages=(
  g++ cmake ninja-build ccache mold
  libprotobuf-dev protobuf-compiler libfmt-dev libcli11-dev nlohmann-json3-dev libeigen3-dev libdnnl-dev
  libboost-dev libhwy-dev opencl-c-headers libclblast-dev pocl-opencl-icd
  qt6-base-dev qt6-svg-dev qt6-qpa-plugins libgl-dev libqcustomplot-dev graphviz fonts-inter
)
test_packages=(libonnx-testdata locales python3-venv)
sanitizer_packages=(clang-22 libclang-rt-22-dev libomp-22-dev llvm-22)
lint_packages=(git python3-venv clang-format-22 clang-tidy-22 libomp-22-dev)

install_missing() {
  local missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

build_targets() {
  [[ -f $build/build.ninja ]] || cmake -S "$root" -B "$build" -G Ninja
  cmake --build "$build" --parallel "$(nproc)" --target "$@"
}

# The copy of the requirements marks an installation that is whole and current.
install_onnx_runtime() {
  local requirements=$root/tests/differential/requirements.txt
  cmp -s "$requirements" "$venv/requirements.txt" && return 0
  echo "Installing ONNX Runtime in $venv" >&2
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --requirement "$requirements"
  cp "$requirements" "$venv/requirements.txt"
}

use_preset() {
  build=$root/build-$1
  cmake -S "$root" --preset "$1"
}

case ${1:-} in
  run)
    install_missing "${build_packages[@]}"
    build_targets kerf kerf-gui
    shift
    (($#)) || set -- "$root/resources/samples/keyword_spotter" --target glow
    exec "$build/bin/kerf-gui" "$@"
    ;;
  test)
    install_missing "${build_packages[@]}" "${test_packages[@]}"
    install_onnx_runtime
    cmake -S "$root" -B "$build" -G Ninja -DKERF_TEST_PYTHON="$venv/bin/python"
    build_targets all
    ctest --test-dir "$build" --output-on-failure --parallel "$(nproc)"
    ;;
  differential)
    install_missing "${build_packages[@]}" python3-venv
    install_onnx_runtime
    build_targets kerf
    exec "$venv/bin/python" "$root/tests/differential/differential.py" "${@:2}"
    ;;
  lint)
    install_missing "${build_packages[@]}" "${lint_packages[@]}"
    build_targets all
    python3 "$root/tools/lint.py" --build "$build"
    ;;
  bench)
    install_missing "${build_packages[@]}" python3 time
    build_targets kerf view_bench >&2
    exec python3 "$root/tests/bench/bench.py" "${@:2}"
    ;;
  sanitize)
    install_missing "${build_packages[@]}" "${test_packages[@]}" "${sanitizer_packages[@]}"
    use_preset "$2"
    build_targets all
    ctest --test-dir "$build" --output-on-failure --parallel "$(nproc)"
    ;;
  fuzz)
    install_missing "${build_packages[@]}" "${test_packages[@]}" "${sanitizer_packages[@]}"
    use_preset address
    build_targets kerf_fuzz
    for name in ${2:-onnx caffe2 minidb npy hints plan target profile}; do
      OMP_NUM_THREADS=1 "$build/bin/kerf_fuzz" "--$name" -max_total_time="${3:-600}"
    done
    ;;
  package)
    install_missing "${build_packages[@]}" dpkg-dev file
    build_targets kerf_manuals
    cpack --config "$build/CPackConfig.cmake" -B "$build"
    ;;
  *)
    sed -n '2,11s/^# //p' "$0" >&2
    exit 2
    ;;
esac
