// Passes if sum.txt holds the total of numbers.txt. It builds to a component of the `checker` world.

import preopens from "wasi:filesystem/preopens@0.2.12";

// A file's text, one character a byte. It throws if there is no such file, or if the file is a link.
function read(path) {
  const [directory, name] = preopens.getDirectories().find(([, name]) => path.startsWith(name));
  const file = directory.openAt({}, path.slice(name.length).replace(/^\//, ""), {}, { read: true });
  let text = "";
  for (;;) {
    const [bytes, ended] = file.read(16384n, BigInt(text.length));
    text += String.fromCharCode(...bytes);
    if (ended || bytes.length === 0) return text;
  }
}

// `attempt` holds the `prompt`, the agent's `answer`, the name of the `case`, and `settings` as JSON.
// Throwing a string means that the checker could not judge, which is never scored against a skill.
export function check(attempt) {
  const numbers = read("/input/numbers.txt").match(/\S+/g) ?? [];
  const total = numbers.reduce((sum, number) => sum + BigInt(number), 0n);
  let actual;
  try {
    actual = read("/workspace/sum.txt");
  } catch {
    return { passed: false, reason: "sum.txt is missing", score: null };
  }
  const passed = actual.trim() === String(total);
  return { passed, reason: passed ? "the total is right" : `sum.txt does not hold ${total}`, score: null };
}
