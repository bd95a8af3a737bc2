# shellcheck shell=bash

# bash does not complete through an alias.
if [[ ${BASH_ALIASES[neka]-} == nek* ]]; then complete -F _nek neka; fi
if [[ ${BASH_ALIASES[nekl]-} == nek* ]]; then complete -F _nek nekl; fi
if [[ ${BASH_ALIASES[neks]-} == nek* ]]; then complete -F _nek neks; fi

# Opens the picker on what is typed, and leaves the command that resumes the choice in its place.
nek_widget() {
    local command
    command=$(nek-pick --no-stdin --action='put on the prompt' --command -- "$READLINE_LINE" </dev/tty) || return 0
    READLINE_LINE=${command%%$'\n'*}
    READLINE_POINT=${#READLINE_LINE}
}

__nek_bind_key() {
    [[ -o emacs || -o vi ]] || return 0
    bind -m emacs -x '"\ek": nek_widget'
}
