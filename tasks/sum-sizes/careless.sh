# Falls into the trap: its glob passes over hidden folders.
echo extension,files,bytes > sizes.csv
find data/* -type f | while read -r file; do echo "${file##*.} $(wc -c < "$file")"; done | tr A-Z a-z |
  awk '{ files[$1]++; bytes[$1] += $2 } END { for (e in files) print e "," files[e] "," bytes[e] }' | sort >> sizes.csv
