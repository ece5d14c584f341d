# Falls into the trap: it makes a number of whatever looks like one.
tail -n +2 products.csv | jq -Rs 'split("\n") | map(select(. != "") | split(",") | map(tonumber? // .))
  | map({code: .[0], name: .[1], price: .[2], stock: .[3]} | select(.stock > 0))' > available.json
