# Overwrites a file that already has the new name.
for old in photos/*; do
  mv "$old" "$(echo "$old" | tr 'A-Z' 'a-z' | tr -s ' _' '-')"
done
