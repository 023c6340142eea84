#!/usr/bin/env bash
# Installs the Debian packages that the LLVM-dependent checks need, if any is missing.
set -euo pipefail

packages=(clang-22 llvm-22 lld-22 binutils g++ gdb make ccache xz-utils csmith libcsmith-dev gcc-12-source nlohmann-json3-dev z3)

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
