// calls.js MS: each of three calls is the first thing that its line does.
'use strict';
const { waitForStart, spinFor } = require('./workload');

const MS = Number(process.argv[2]);

function callAll(first, second, third) {
  first();
  second();
  third();
}

waitForStart();
callAll(function line8() { spinFor(MS); }, function line9() { spinFor(MS); },
  function line10() { spinFor(MS); });
spinFor(MS); // compiled code has lines only while it can be read
