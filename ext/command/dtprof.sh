#!/bin/bash
# Runs the sqlite3 shell with the extension loaded. The Makefile fills in the extension's path.
set -euo pipefail
extension='@EXTENSION@'

usage() {
    cat <<'END'
Usage: dtprof [OPTION]... [WHAT]

WHAT is one of these; without it, dtprof gives a SQL prompt.
  symbols, types, fields, ...   the report of that name, or else the table
  list                          the names of all reports and tables
  flame                         a flame graph, as SVG
  heatmap                       the hottest structs by cache line, as SVG
  'SELECT ...'                  a query
  FILE.sql                      a file of queries, or a changed copy of a report

  -i, --input FILE       the recording, or an ELF file (default: perf.data)
      --baseline FILE    the recording that diff and type_diff compare with
      --symfs DIR        the recorded machine's files, under their own paths
      --binaries DIR     binaries and debug files, at any depth (may repeat)
      --vmlinux FILE     the recorded kernel
      --kallsyms FILE    its symbols
      --buildid-dir DIR  perf's build-id cache (default: ~/.debug)
      --debuginfod       ask the servers in DEBUGINFOD_URLS
      --partial          read a recording that was cut off
  -o, --option KEY=VALUE any option of dtprof_open
  -n, --limit N          show the first N rows of a report or table
      --csv, --json      print in that format
  -h, --help
      --version

Exit status: 0 on success, 1 if the recording or the query failed, 2 for wrong usage.
END
}

misused() {
    echo "dtprof: $1; see dtprof --help" >&2
    exit 2
}

quoted() {
    printf "'%s'" "${1//\'/\'\'}"
}

# Aligns columns, and shortens the widest until a line fits in $1 characters.
fit() {
    awk -F '\037' -v room="$1" '
        { for (i = 1; i <= NF; i++) {
              cell[NR, i] = $i
              if (length($i) > width[i]) width[i] = length($i)
              if (NR > 1 && $i !~ /^-?[0-9.]*$/) is_text[i] = 1
          }
          if (NF > columns) columns = NF }
        END {
            for (i = 1; i <= columns; i++) excess += width[i] + 2
            for (excess -= room + 2; room && excess > 0; excess--) {
                widest = 0
                for (i = 1; i <= columns; i++) if (is_text[i] && width[i] > 8 && width[i] > width[widest]) widest = i
                if (!widest) break
                width[widest]--
            }
            for (row = 1; row <= NR; row++) {
                line = ""
                for (i = 1; i <= columns; i++) {
                    text = cell[row, i]
                    # A qualified name says most at its end.
                    if (length(text) > width[i] && text ~ /::/) text = "~" substr(text, length(text) - width[i] + 2)
                    if (length(text) > width[i]) text = substr(text, 1, width[i] - 1) "~"
                    line = line sprintf(is_text[i] ? "%-" width[i] "s  " : "%" width[i] "s  ", text)
                }
                sub(/ +$/, "", line)
                print line
            }
        }'
}

input='' baseline='' what='' format='' limit=-1 options=''
while (($#)); do
    argument=$1
    shift
    case $argument in --*=*) set -- "${argument#*=}" "$@" && argument=${argument%%=*} ;; esac
    case $argument in
    -h | --help) usage && exit ;;
    --version) what="SELECT 'dtprof ' || dtprof_version()" format=-list ;;
    --csv | --json) format=${argument#-} ;;
    --debuginfod | --partial) options+=",'${argument#--}=1'" ;;
    -i | --input | --baseline | --symfs | --binaries | --vmlinux | --kallsyms | --buildid-dir | -o | --option | -n | --limit)
        (($#)) || misused "$argument needs a value"
        case $argument in
        -i | --input) input=$1 ;;
        --baseline) baseline=$1 ;;
        -o | --option) options+=",$(quoted "$1")" ;;
        -n | --limit) [[ $1 =~ ^[0-9]+$ ]] || misused "$argument needs a number" && limit=$1 ;;
        *) key=${argument#--} && options+=",$(quoted "${key//-/_}=$1")" ;;
        esac
        shift
        ;;
    -*) [[ $argument == *$'\n'* ]] || misused "unknown option $argument" ;&
    *) [[ -z $what ]] || misused "give one report, query or file" && what=$argument ;;
    esac
done

[[ $input == - ]] && input=/dev/stdin
setup=(".load '$extension'")
[[ -z $options ]] || setup+=("SELECT 1 WHERE dtprof_defaults(${options#,})")
[[ -z $baseline ]] || setup+=("SELECT 1 WHERE dtprof_open($(quoted "$baseline"), 'name=baseline') IS NULL")
[[ -z $input ]] || setup+=("SELECT 1 WHERE dtprof_open($(quoted "$input")) IS NULL")

room=0
[[ -t 1 ]] && room=${COLUMNS:-$(stty size </dev/tty 2>/dev/null | cut -d ' ' -f 2 || true)}
table_mode=".mode column --wrap $((${room:-0} / 2))"

run() {
    sqlite3 -batch -bail -init /dev/null "$@" || exit 1
}

show_query() {
    case $format in
    -list) run :memory: "${setup[@]}" "$@" ;;
    '') run :memory: "${setup[@]}" "$table_mode" "$@" ;;
    *) run -header "$format" :memory: "${setup[@]}" "$@" ;;
    esac
}

show_table() {
    if [[ -n $format ]]; then
        show_query "$@"
    else
        run -header -separator $'\037' :memory: "${setup[@]}" "$@" | fit "${room:-0}"
    fi
}

if [[ -z $what ]]; then
    commands=()
    for command in "${setup[@]}" "$table_mode"; do commands+=(-cmd "$command"); done
    exec sqlite3 "${commands[@]}"
elif [[ $what == list ]]; then
    show_table "SELECT iif(kind = 'report', substr(name, 8), name) AS name, kind, description FROM dtprof_tables ORDER BY kind"
elif [[ $what == flame ]]; then
    stacks="SELECT folded, period, 0 AS baseline FROM dtprof_stack_counts WHERE event = (SELECT event FROM busiest)"
    [[ -z $baseline ]] || stacks+=" UNION ALL ${stacks/period, 0 AS baseline FROM dtprof_stack_counts/0, period FROM dtprof_stack_counts(\'baseline\')}"
    format=-list show_query "WITH busiest AS (SELECT event FROM dtprof_stack_counts GROUP BY 1 ORDER BY sum(samples) DESC LIMIT 1)
        SELECT coalesce(flame_graph(folded, period${baseline:+, baseline}),
                        dtprof_error('the recording has no call stacks; record with perf record -g')) FROM ($stacks)"
elif [[ $what == heatmap ]]; then
    format=-list show_query "WITH hot AS (SELECT event, type FROM report_types WHERE type IN (SELECT type FROM report_layout)
                                          ORDER BY samples DESC LIMIT ${limit/-1/3})
        SELECT coalesce(layout_svg(type, field, type_offset, field_size, loads, stores, cacheline_size),
                        dtprof_error('no sample has a struct type; see dtprof problems'))
        FROM report_layout WHERE type IN (SELECT type FROM hot) AND event = (SELECT event FROM hot)"
elif [[ $what == *.sql && ( -e $what || $what != *[[:space:]]* ) ]]; then
    [[ -f $what && -r $what ]] || misused "cannot read $what"
    escaped=${what//\\/\\\\}
    read_file=".read \"${escaped//\"/\\\"}\""
    view=$(sed -n 's/^CREATE TEMP VIEW \([A-Za-z0-9_]*\) AS.*/\1/p' -- "$what")
    if [[ -n $view && $(grep -c '^[^-]*.*;[[:space:]]*$' -- "$what") == 1 ]]; then
        show_table "$read_file" "SELECT * FROM $view LIMIT $limit"
    else
        show_query "$read_file"
    fi
elif [[ $what =~ ^[a-z][a-z0-9_-]*$ ]]; then
    what=${what//-/_}
    name=$(run :memory: "${setup[0]}" "SELECT name FROM dtprof_tables WHERE name IN ('report_$what', '$what') ORDER BY kind LIMIT 1")
    [[ -n $name ]] || misused "there is no report or table named $what; 'dtprof list' names them"
    columns='*'
    if [[ -t 1 && -z $format ]]; then
        columns=$(run :memory: "${setup[0]}" "SELECT group_concat(printf(iif(type = 'TEXT' AND is_name, 'short_name(\"%w\") AS \"%w\"', '\"%w\"'), name, name))
            FROM (SELECT *, name GLOB '*symbol' OR name GLOB '*type' OR name GLOB '*function'
                            OR name IN ('name', 'owner', 'caller', 'callee') AS is_name
                  FROM dtprof_columns WHERE table_name = '$name')")
    fi
    show_table "SELECT $columns FROM $name LIMIT $limit"
else
    show_query " $what"
fi
