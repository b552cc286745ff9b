// inlined.js: outer calls middle, which calls inner. Both are small enough to be inlined.
'use strict';
const { waitForStart } = require('./workload');

function inner(value) {
  return Math.sqrt(Math.sqrt(Math.sqrt(Math.sqrt(value + 2) + 2) + 2) + 2);
}

function middle(value) {
  return inner(value);
}

function outer() {
  let value = 1.5;
  for (let done = 0; done < 500000; done++) value = middle(value);
  return value;
}

waitForStart();
for (let sum = 0; sum >= 0;) sum += [1].map(outer)[0];
