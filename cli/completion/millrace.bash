# shellcheck shell=bash
# Completes millrace's commands, flags and choices from what its --help prints, and anything else as a file.
_millrace() {
    local program=${1/#\~/$HOME} word=$2 flag=$3 candidates
    [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
    if ((COMP_CWORD == 1)); then
        candidates="$("$program" --help | awk '/^  [a-z]/ { print $1 }') --help --version"
    else
        candidates=$("$program" help "${COMP_WORDS[1]}" 2>/dev/null | awk -v word="$word" -v flag="$flag" '
            /^  --/ && word ~ /^-/ { print $1 }
            /^  --/ && $1 == flag && $2 ~ /^[a-z].*\|/ { gsub(/\|/, " ", $2); print $2 }')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$candidates" -- "$word")
}
complete -o default -F _millrace millrace
