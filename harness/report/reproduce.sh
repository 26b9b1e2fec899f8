room=$(mktemp -d /tmp/repro.XXXXXX) && room=$(cd "$room" && pwd -P) || exit
[ $# -gt 0 ] && server=("$@")
program=$(command -v "${server[0]}") || { echo "Give the server's command as arguments."; exit 2; }
[[ $program = /* ]] || program=$PWD/$program
tmux=$(command -v "${TMUX_BIN:-$tmux}" || command -v tmux) || { echo "Install tmux."; exit 2; }
for name in $(compgen -e); do [ "$name" = PATH ] || unset "$name"; done
export HOME=$room/home TMPDIR=$room TMUX_TMPDIR=$room ENV=$room/home/.shrc SHELL=/bin/sh
export PATH=$HOME/bin:$PATH USER=user LOGNAME=user TERM=xterm-256color LANG=C.UTF-8
socket=$room/tmux-$UID/$socket_name pids=()
mkdir -p "$HOME"/{bin,project,witness} && mkdir -m 700 "${socket%/*}" && cd "$HOME/project" || exit
ln -s "${server_tmux:-$tmux}" "$HOME/bin/tmux"
set -m
trap : PIPE
trap '{ for pid in "${pids[@]}"; do kill -9 -- "-$pid"; done; wait; kill -CONT "$stalled"
  tmux kill-server; tmux -L default kill-server; rm -rf "$room"; } 2>/dev/null' EXIT

tmux() { # always on a socket of ours, even with -L
  if [ "$1" = -L ]; then set -- -S "${socket%/*}/$2" "${@:3}"; else set -- -S "$socket" "$@"; fi
  "$tmux" -u -f "$HOME/.tmux.conf" "$@"
}
printable() { # a ? for each control character, change of direction or byte that is not UTF-8
  local more=$'[\x80-\xbf]' high=$'[\x80-\xff]' mark=$'\1'
  local controls=$'\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]'
  local starts=$'[\xc2-\xdf]|\xe0[\xa0-\xbf]|\xf0[\x90-\xbf]'$more
  starts+=$'|[\xe1-\xef]'$more$'|[\xf1-\xf4]'$more$more
  # A mark goes after each whole character, and in place of each other byte. The first kind is dropped.
  LC_ALL=C tr '\0-\10\13-\37\177' '?' | LC_ALL=C sed -E -e "s/$controls/?/g" \
    -e "s/(($starts)$more)|$high/\\1$mark/g" -e "s/($high)$mark/\\1/g" -e "s/$mark/?/g"
}
show() { printf '%s\n' "$*" | printable; }
put() { mkdir -p "$(dirname -- "$1")"; printf %s "$2" >"$1"; chmod 755 "$1"; }
start() { # start N [SETTING...] COMMAND...: server N, which then gets what is sent
  n=$1; shift; mkfifo "$room/in$n" "$room/out$n"
  env "$@" <"$room/in$n" >"$room/out$n" 2>>"$room/stderr" & pids[n]=$!
  eval "exec $((20 + n))>\"\$room/in$n\" $((120 + n))<\"\$room/out$n\""
}
send() { show "-> ${1:0:2000}"; printf '%s\n' "$1" >&$((20 + n)); }
hear() { # hear SECONDS [WIDTH]: print the server's lines, up to its next reply
  while IFS= read -r -t "$1" -u $((120 + n)) reply; do
    show "<- ${reply:0:${2:-4000}}"; [[ $reply =~ \"(result|error)\"\ *: ]] && return
  done; show "<- ${reply:0:4000}(no further reply)"; return 1
}
state() {
  tmux list-panes -a -F '#{session_id} [#{session_name}] #{window_id} #{window_index}:#{window_name} #{pane_id} #{pane_width}x#{pane_height}+#{pane_left}+#{pane_top}#{?pane_active, active#{?window_zoomed_flag, zoomed,},}#{?pane_dead, dead,}#{?pane_in_mode, in-mode,} #{pane_current_command} #{pane_current_path}'
  for pane in $(tmux list-panes -a -F '#{pane_id}'); do
    tmux capture-pane -p -t "$pane" | sed -n "/./s/^/$pane | /p"
  done 2>/dev/null
  echo "buffers: [$(tmux list-buffers -F '#{buffer_name}' 2>/dev/null | paste -sd ' ' -)]"
  for file in "$HOME"/witness/*; do [ -f "$file" ] && echo "${file##*/}: $(cat -v "$file")"; done
} 2>&1
settle() { for _ in {1..25}; do was=$(state); sleep 0.2; [ "$was" = "$(state)" ] && break; done; }
close() { # close the server's stdin
  eval "exec $((20 + n))>&-"
}
await_exit() {
  for _ in {1..100}; do kill -0 "${pids[n]}" 2>/dev/null || break; sleep 0.1; done
  if kill -0 "${pids[n]}" 2>/dev/null; then echo "The server is still running."
  else wait "${pids[n]}"; echo "The server exited with status $?."; fi
}
helpers() { # the server's children, and whatever else names its socket
  { pgrep -aP "${pids[n]}"; pgrep -ag "${pids[n]}"; pgrep -af -- "$socket"; } | sort -nu
  tmux list-clients
}
await_text() { for _ in {1..100}; do state | grep -qF -- "$1" && break; sleep 0.2; done; }
feed() { printf %s "$2" >"$(tmux display-message -p -t "$1" '#{pane_tty}')"; }
field() { # field KEY N: the Nth string of that key in the last reply
  grep -oE "\"$1"'\\?": ?\\?"[^"\\]*' <<<"$reply" | sed -n "$2"'s/.*"//p'
}
repeat() { for ((i = 0; i < $2; i++)); do printf %s "$1"; done; }
stop_tmux() { tmux kill-server; while tmux has-session 2>/dev/null; do sleep 0.1; done; sleep 0.3; }
stall() { # stop tmux, as if it were busy
  [ -z "$stalled" ] || return 0
  stalled=$(tmux display-message -p '#{pid}') && kill -STOP "$stalled"
}
resume() { [ -z "$stalled" ] || kill -CONT "$stalled"; stalled=; }
hold() { # stop the server and its launcher, but not its tmux clients
  held=$(ps -A -o pid= -o pgid= -o comm= | awk -v group="${pids[n]}" '$2 == group && $3 !~ /(^|\/)tmux:?$/ { print $1 }')
  # shellcheck disable=SC2086
  kill -STOP $held
}
release() {
  # shellcheck disable=SC2086
  kill -CONT $held
}
detach() {
  for client in $(tmux list-clients -F '#{?client_control_mode,#{client_name},}'); do
    tmux detach-client -t "$client"
  done
}
