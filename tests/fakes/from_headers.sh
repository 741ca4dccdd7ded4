#!/usr/bin/env bash
# Builds a file for FAKE_REAL_CUPTI from the headers of a CUPTI that needs a driver.
# usage: from_headers.sh CUPTI_INCLUDE_FOLDER OUT.so
set -euo pipefail
headers=$1

newest() { grep -oP "^} \KCUpti_Activity$1\d+(?=;)" "$headers/cupti_activity.h" | sort -V | tail -1; }
names=$(sed -nE 's/^ *CUPTI_DRIVER_TRACE_CBID_(cu\w+) *= *([0-9]+),.*/[\2]="\1",/p' \
    "$headers/cupti_driver_cbid.h" | tr -d '\n')
results=$(sed -nE 's/^ *(CUPTI_\w+) *= *([0-9]{1,3}),.*/[\2]="\1",/p' "$headers/cupti_result.h" | tr -d '\n')

cc -shared -fPIC -o "$2" "$(dirname "$0")/from_headers.c" \
    -I"$headers" -I"$(dirname "$(command -v nvcc)")/../include" \
    -DKERNEL="$(newest Kernel)" -DMEMCPY="$(newest Memcpy)" -DMEMSET="$(newest Memset)" \
    -DPEER_MEMCPY="$(newest MemcpyPtoP)" -DGRAPH="$(newest GraphTrace)" \
    -DCALLBACK_NAMES="$names" -DRESULT_NAMES="$results"
