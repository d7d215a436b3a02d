# shellcheck shell=bash disable=SC2154
# Starting programs, waiting for conditions, and saying what went wrong.

# Seconds to wait for anything. Emulation on a busy machine is slow.
patience=240

say() { printf '%4d s  %s\n' "$SECONDS" "$*"; }

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Tries a command until it succeeds.
eventually() {
  local deadline=$((SECONDS + patience)) output pid name
  until output=$("$@" 2>&1); do
    ((SECONDS < deadline)) || fail "waited $patience s for: $*"$'\n'"$output"
    while read -r pid name; do
      kill -0 "$pid" 2>/dev/null || fail "the program that writes $name.log has ended"
    done <"$cluster/vital"
    sleep 0.5
  done
}

# gives WANTED COMMAND... succeeds if the command does, and prints what matches the shell pattern.
gives() {
  local got
  # shellcheck disable=SC2053
  got=$("${@:2}") && [[ $got == $1 ]] && return
  echo "\`${*:2}\` gives \"$got\", not \"$1\"" >&2
  return 1
}
expect() { gives "$@" || fail "at line ${BASH_LINENO[0]} of ${BASH_SOURCE[1]##*/}"; }
await() { eventually gives "$@"; }

# start NAME COMMAND... runs a program with a log of that name. It dies with the calling shell.
start() {
  setpriv --pdeathsig KILL "${@:2}" </dev/null &>"$logs/$1.log" &
}

# The same, for one without which there is no point in waiting for anything.
start_vital() {
  start "$@"
  echo "$! $1" >>"$cluster/vital"
}

end_programs() {
  jobs -p | xargs -r kill -KILL || true
  wait
} 2>/dev/null

print_logs() {
  tail -n 30 "$logs"/*.log | cut -c-400
}
