// What the Node workloads share. Each says "ready", starts when its stdin ends, and measures work
// in CPU time.
'use strict';
const fs = require('fs');

exports.waitForStart = function waitForStart() {
  fs.writeSync(1, 'ready\n');
  fs.readFileSync(0);
};

exports.cpuMs = function cpuMs() {
  const used = process.cpuUsage();
  return (used.user + used.system) / 1000;
};

exports.spin = function spin(limit = 200000) {
  let sum = 0;
  for (let done = 0; done < limit; done++) sum ^= done;
  return sum;
};

exports.spinFor = function spinFor(ms) {
  for (const finish = exports.cpuMs() + ms; exports.cpuMs() < finish;) exports.spin();
};
