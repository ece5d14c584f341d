# Falls into the trap: it splits a word at its apostrophe.
cat notes/*.txt | tr A-Z a-z | grep -oE '[a-z]+' | sort | uniq -c | sort -k1,1nr -k2 | head -n 5 |
  awk '{ print $2, $1 }' > top.txt
