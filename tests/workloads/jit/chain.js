// jsOuter > (V8's C++ for JSON.parse) > jsReviver > jsLeaf, for as many ms of CPU time as asked.
function jsLeaf() {
  let sum = 0;
  for (let i = 0; i < 200000; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

function jsReviver() {
  return jsLeaf() + 1;
}

function jsOuter(ms) {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < ms * 1000) JSON.parse("[1, 2, 3]", jsReviver);
}

console.log("ready");
require("fs").readFileSync(0);
jsOuter(Number(process.argv[1]));
