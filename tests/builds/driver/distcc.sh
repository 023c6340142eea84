# A distcc server of this script's own, on loopback, writes the bytes that a local compilation does.
printf '#include <stdio.h>\nstatic int n = 3;\nint main(void) { printf("%%d\\n", n++); }\n' > a.c
user=()
if ((EUID == 0)); then
  # The server will not run as root, and its user must be able to reach the compiler and a folder to work in.
  public=$(TMPDIR=/tmp mktemp -d)
  cp "$(command -v quillon)" "$(command -v quillon-cc)" "$public"
  chown nobody "$public"
  user=(setpriv --reuid=nobody --regid=nogroup --clear-groups env TMPDIR="$public" PATH="$public:$PATH")
fi
PATH=${public:-$PWD}:$PATH command -v quillon-cc > "${public:-$PWD}/compilers"
set -m
port=$((20000 + $$ % 10000))
DISTCC_CMDLIST=${public:-$PWD}/compilers "${user[@]}" distccd --daemon --no-detach --log-stderr --verbose --jobs 1 \
  --listen 127.0.0.1 --allow 127.0.0.1 --port $port 2> log &
server=$!
trap 'kill -- -$server; rm -rf "${public-}"' EXIT
listens() { kill -0 $server || { cat log >&2; exit 1; }; grep -q 'listening on' log; }
await listens

mkdir distcc
export DISTCC_HOSTS=127.0.0.1:$port DISTCC_FALLBACK=0 DISTCC_DIR=$PWD/distcc
distcc quillon-cc -O2 -c a.c -o remote.o
await grep -q COMPILE_OK log
quillon-cc -O2 -c a.c -o local.o
cmp local.o remote.o
