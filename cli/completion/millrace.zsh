#compdef millrace
# Completes millrace's commands, flags and choices from what its --help prints, and anything else as a file.
local program=${words[1]/#\~/$HOME} flag=$words[CURRENT-1] candidates
[[ $PREFIX == --*=* ]] && flag=${PREFIX%%=*} && compset -P 1 '*='
if ((CURRENT == 2)); then
    candidates="$($program --help | awk '/^  [a-z]/ { print $1 }') --help --version"
else
    candidates=$($program help $words[2] 2>/dev/null | awk -v word="$PREFIX" -v flag="$flag" '
        /^  --/ && word ~ /^-/ { print $1 }
        /^  --/ && $1 == flag && $2 ~ /^[a-z].*\|/ { gsub(/\|/, " ", $2); print $2 }')
fi
compadd -- ${=candidates} || _files
