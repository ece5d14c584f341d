# Falls into the trap: it takes all the rows with no address for one contact.
awk -F, '{ address = tolower($2); gsub(/ /, "", address) } !seen[address]++' contacts.csv > unique.csv
