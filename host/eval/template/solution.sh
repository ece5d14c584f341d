# The reference solution, for `skill-forge task test`. No agent ever sees it.
# It runs in the workspace, with the prompt in $PROMPT. What it prints is the answer.
awk '{ total += $1 } END { print total }' numbers.txt > sum.txt
