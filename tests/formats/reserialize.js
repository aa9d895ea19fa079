// Writes each line of JSON on stdin again with JSON.stringify, and a NUL after it.
// The argument, if any, is the width of an indent.
const lines = require("node:fs").readFileSync(0, "utf8").split("\n").filter(Boolean);
const indent = Number(process.argv[2] ?? 0);
process.stdout.write(
  lines.map((line) => JSON.stringify(JSON.parse(line), null, indent) + "\0").join(""),
);
