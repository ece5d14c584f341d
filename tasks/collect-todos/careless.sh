# Falls into the trap: it sorts line numbers as text.
grep -rnoE --include='*.py' '# (TODO|FIXME):.*' src | sed -E 's/:# (TODO|FIXME):/: \1/' | sort > todos.txt
