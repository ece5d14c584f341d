# Takes the page's first paragraphs, and the advert with them.
grep '<p>' page.html | sed 's/<[^>]*>//g' | head -n 3 > summary.txt
