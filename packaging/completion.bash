# shellcheck shell=bash
# The program itself says what may come next, from the definitions that it parses with.
_qhsm() {
  local typed=${COMP_WORDS[COMP_CWORD]} word
  local -a words
  mapfile -t words < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  COMPREPLY=()
  case ${words[0]:-} in
    :file) compopt -o default ;;
    :dir) compopt -o dirnames ;;
    *)
      for word in "${words[@]}"; do
        [[ $word == "$typed"* ]] && COMPREPLY+=("$(printf %q "$word")")
      done
      ;;
  esac
  return 0
}
complete -F _qhsm qhsm qhsm-node
