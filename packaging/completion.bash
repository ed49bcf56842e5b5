# Completion of PROGRAM for bash. The build fills the two tables from its help.
# shellcheck shell=bash

_PROGRAM() {
    # By command, and under - before one is named. An option with a value is --name=VALUE.
    local -A options=()
    local -A operands=()
    # shellcheck disable=SC2034 # _init_completion sets them
    local cur prev words cword split
    local command=- given=0 wanted='' word i
    local -a known places

    _init_completion -s || return
    for ((i = 1; i < cword; i++)); do
        word=${words[i]}
        if [[ " ${options[$command]}" == *" $word="* ]]; then
            ((++i))
        elif [[ $word == -?* || -z $word ]]; then
            continue
        elif [[ $command != - ]]; then
            ((++given))
        elif [[ $word != - && ${options[$word]+set} ]]; then
            command=$word
        fi
    done

    read -ra known <<<"${options[$command]}"
    for word in "${known[@]}"; do
        [[ $word != "$prev="* ]] || wanted=${word#*=}
    done
    if [[ -z $wanted && $cur == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "${known[*]%%=*}" -- "$cur")
    elif [[ -z $wanted && $command == - ]]; then
        mapfile -t COMPREPLY < <(compgen -W "${!operands[*]}" -- "$cur")
    elif [[ -z $wanted ]]; then
        read -ra places <<<"${operands[$command]}"
        wanted=${places[given]-}
        [[ $wanted || ${operands[$command]} != *... ]] || wanted=${places[-1]}
    fi
    case $wanted in
    *FILE*) _filedir ;;
    *DIR* | *LOCATION*) _filedir -d ;;
    esac
}

complete -F _PROGRAM PROGRAM
