# Output is whole or absent, whatever stops the writing.
echo '@x = global [300000 x i8] c"'"$(printf '%0300000d' 1)"'"' > big.ll
mkdir out
echo old > out/old
unchanged() { same 'old old' "$(ls -A out) $(cat out/old)"; }
limited() { (ulimit -c 0 -f 16; "$@"); }

fails 1 'cannot write /dev/full: No space' quillon compile big.ll -o /dev/full
fails 1 'cannot write out/old: File too large' limited quillon compile big.ll -o out/old
unchanged

# A reader that has seen enough is no error worth a message.
into_head() { quillon opt big.ll 2> message | head -c 1; }
fails 141 '' into_head
same '' "$(cat message)"

# A linker that is interrupted leaves no half of a program, and no temporary file.
cat > slow-clang <<'END'
#!/bin/sh
echo half > out/program
exec sleep 300
END
chmod +x slow-clang
set -m
for signal in INT:130 TERM:143; do
  QUILLON_CLANG=$PWD/slow-clang env --default-signal quillon-cc big.ll -o out/program &
  await test -e out/program
  kill -s "${signal%:*}" -- -$!
  wait $! && code=0 || code=$?
  same "${signal#*:}" $code
  unchanged
  same '' "$(ls -A tmp)"
done
