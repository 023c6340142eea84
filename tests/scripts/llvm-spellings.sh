# The command lines that scripts give LLVM's opt and llc.
cat > a.ll <<'END'
define i32 @main() {
  %p = alloca i32
  store i32 7, ptr %p
  %v = load i32, ptr %p
  ret i32 %v
}
END
says 'ret i32 7' quillon opt -S -sroa -instcombine < a.ll
says 'ret i32 7' quillon opt a.ll --passes sroa -f -o=- -mtriple=x86_64-unknown-linux-gnu -mcpu=haswell -mattr -avx2
says 'ret i32 7' quillon opt -O=2 -verify-each=true -disable-output=false -strip-debug -aa-pipeline=basic-aa a.ll
echo '-passes="function(sroa)" a.ll' > options
says 'ret i32 7' quillon opt @options
fails 2 "unexpected argument '--print-nothing'" quillon opt -print-nothing a.ll
fails 2 'only x86-64' quillon llc -mtriple=aarch64-linux-gnu a.ll
fails 2 'possible values: small' quillon llc -code-model=large a.ll

quillon llc -filetype=null a.ll
same 'a.ll' "$(echo a.*)"
quillon llc -march=x86-64 -verify-machineinstrs -x86-asm-syntax=att -asm-verbose=false a.ll
quillon llc -O0 -filetype=obj -relocation-model=pic -j2 a.ll
for code in a.s a.o; do cc $code -o a; fails 7 '' ./a; done
[[ $(quillon llc < a.ll) != *rbp* ]]
says 'movq.%rsp, %rbp' quillon llc -frame-pointer=all < a.ll

for verb in compile opt llc cc c++ cargo completions; do says '^Examples?:' quillon $verb --help; done
says '^quillon' quillon llc -version
source <(quillon completions bash)
complete_last() {
  COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
  _quillon quillon "${*: -1}" "${*: -2:1}"
  echo "${COMPREPLY[*]}"
}
same --filetype "$(complete_last quillon llc --filet)"
same test "$(complete_last quillon cargo te)"
