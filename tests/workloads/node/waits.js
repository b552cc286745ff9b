// waits.js: waits for the start, and then naps.
'use strict';
const { waitForStart } = require('./workload');

function sleepLong() { waitForStart(); }
function nap() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10); }

sleepLong();
for (;;) nap();
