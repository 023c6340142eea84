#!/bin/sh
# Stands in for rustc's linker: copies the bitcode that was built under $KEEP_FROM into $KEEP_IN.
set -eu
previous=
for argument; do
  [ "$previous" != -o ] || : >"$argument"
  case $argument in
    "$KEEP_FROM"/*.rcgu.o | "$KEEP_FROM"/*.rlib) cp "$argument" "$KEEP_IN" ;;
  esac
  previous=$argument
done
