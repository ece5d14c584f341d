# Process 1 of the sandbox, which nothing inside can kill. It talks to the host on descriptor 0.
# Arguments: the maximum file size in KiB, and the maximum number of tasks.

unset SUPERVISOR
for fd in /proc/self/fd/*; do
  fd=${fd##*/}
  ((fd > 2)) && exec {fd}>&-
done
ulimit -c 0 -f "$1" || exit
# This fails only where the user's own limit is already lower.
ulimit -u "$2" 2>/dev/null
umask 022
# Otherwise bash would end when a command interrupts its whole process group.
trap : INT
exec 3>&2 2>/dev/null || exit
printf 000 >&0

while read -r length && IFS= read -r -N "$length" command; do
  kill -CONT -1
  (LC_ALL=C.UTF-8 BASH_ENV=/run/episode/prelude exec bash -c "$command" </dev/null 2>&3 3>&-)
  status=$?
  # Waits up to 100 ms for process substitutions such as `> >(tee log)`, unless the command was killed.
  for ((attempt = 0; attempt < 20 && status != 137; attempt++)); do
    kill -0 -1 || break
    read -r -t 0.005
  done
  # Suspends background processes until the next command, so that nothing runs unmonitored.
  kill -STOP -1
  printf %03d "$status" >&0
done
