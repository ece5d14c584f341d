# Counts every line that holds the word.
grep -h ERROR logs/* | awk '{ sub(":", "", $3); n[$3]++ }
  END { printf "{"; for (s in n) printf "%s\"%s\": %d", (k++ ? ", " : ""), s, n[s]; print "}" }' > errors.json
