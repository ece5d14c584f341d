# Counts whole URLs, and takes any 5xx on a line for its status.
log=logs/access.log
printf '{"requests": %s, "server_errors": %s, "top_path": "%s", "slowest_ms": %s}\n' \
    "$(wc -l < $log)" "$(grep -c ' 5[0-9][0-9] ' $log)" \
    "$(awk '{ print $4 }' $log | tr -d '"' | sort | uniq -c | sort -rn | awk 'NR == 1 { print $2 }')" \
    "$(awk '{ print $NF }' $log | sort -n | tail -n 1)" > report.json
