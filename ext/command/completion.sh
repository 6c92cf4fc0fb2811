# shellcheck shell=bash
# Bash completion for dtprof. Options and commands come from its help, and reports and subjects from dtprof itself.

# Offers the lines of the standard input that start with the word being typed.
_dtprof_offer() {
    local line
    while IFS= read -r line; do
        [[ $line == "$current"* ]] && COMPREPLY+=("$(printf %q "$line")")
    done
}

_dtprof_subjects() {
    local sql
    case $1 in
    annotate | callers | children | lines | symbols) sql='SELECT symbol FROM report_symbols' ;;
    layout | layout_advice | fields | types | type_tree | heatmap)
        sql="SELECT replace(replace(type, 'struct ', ''), 'class ', '') FROM report_types" ;;
    *) return ;;
    esac
    "$program" "${reading[@]}" "$sql LIMIT 500" 2>/dev/null | tail -n +3
}

_dtprof() {
    local program=$1 current=$2 previous=$3 what='' reading=() i
    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        -i | --input | --symfs | --binaries | -k | --vmlinux | --kallsyms | --buildid-dir)
            reading+=("${COMP_WORDS[@]:i++:2}") ;;
        -[onseC] | --baseline | --fail-above | --source | --option | --time | --[pt]id | --comm | --cpu | --event | --limit | --sort)
            ((i++)) ;;
        -*) ;;
        *) what=${what:-${COMP_WORDS[i]}} ;;
        esac
    done
    if ((i > COMP_CWORD)); then
        # An option's value: bash itself offers files.
        [[ $previous == --@(symfs|binaries|source|buildid-dir) ]] && mapfile -t COMPREPLY < <(compgen -d -- "$current")
    elif [[ $what == record ]]; then
        [[ $previous == @(--|record) ]] && mapfile -t COMPREPLY < <(compgen -c -- "$current")
    elif [[ $current == -* ]]; then
        _dtprof_offer < <("$program" --help | grep -o -- '--[a-z][a-z-]*' | sort -u)
    elif [[ -z $what || $what == help ]]; then
        _dtprof_offer < <({
            "$program" --csv list | tail -n +2 | cut -d , -f 1
            "$program" --help | grep -o '^  [a-z][a-z0-9_]*' | tr -d ' '
            echo help
        } | sort -u)
    else
        _dtprof_offer < <(_dtprof_subjects "$what")
    fi
    return 0
}

complete -o default -F _dtprof dtprof
