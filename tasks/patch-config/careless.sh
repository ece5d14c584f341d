# Falls into the trap: it sets the key in every section.
while IFS== read -r setting value; do
  sed -i "s|^${setting#*.} = .*|${setting#*.} = $value|" app.ini
done < changes.txt
