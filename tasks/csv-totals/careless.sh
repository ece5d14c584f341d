# Splits each line at every comma.
echo category,total > totals.csv
awk -F, 'NR > 1 { sum[$3] += $4 } END { for (c in sum) printf "%s,%.2f\n", c, sum[c] }' expenses.csv | sort >> totals.csv
