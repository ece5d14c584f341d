# Runs before each command. It restores the previous working directory, variables and functions, and saves them at the end.

unset BASH_ENV
source /run/episode/state 2>/dev/null

__save_state() {
  { local __status=$? __name; set +euvx; } 2>/dev/null
  {
    printf 'cd %q\n' "$PWD"
    umask -p
    eval set -- '"${!'{{a..z},{A..Z},_}'@}"'
    for __name; do
      case $__name in
        _ | __name | __status | BASH* | COMP_WORDBREAKS | DIRSTACK | EPOCH*TIME | EPOCHSECONDS | EUID | FUNCNAME) ;;
        GROUPS | HISTCMD | LINENO | PIPESTATUS | PPID | PWD | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM | UID) ;;
        *) declare -p "$__name" ;;
      esac
    done
    declare -f
    declare -Fx
  } >|/run/episode/state
  printf %s "$PWD" >|/run/episode/cwd
  return "$__status"
} 2>/dev/null
trap __save_state EXIT
