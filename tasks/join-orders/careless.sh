# Falls into the trap: an id in quotes finds no customer.
jq --slurpfile all customers.json \
  'map(.customer_id as $id | .customer_name = ($all[0] | map(select(.id == $id)) | .[0].name))' orders.json > joined.json
