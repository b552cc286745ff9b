// For each line "NUMBER MS", compiles a chain of functions with that number, and works in it.
'use strict';
const vm = require('vm');

const DEPTH = 20;

function work(ms) {
  let sum = 0;
  for (const end = performance.now() + ms; performance.now() < end;)
    for (let i = 0; i < 1000; i++) sum += i;
  return sum;
}

require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const [number, ms] = line.split(' ');
  let source = `work(${ms})`;
  for (let level = 0; level < DEPTH; level++)
    source = `(function soak_node_${number}_${level}() { return ${source} + 1; })()`;
  vm.runInThisContext(`(work) => ${source}`, { filename: `${number}.js` })(work);
});
