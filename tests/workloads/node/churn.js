// churn.js COUNT: outer_N calls inner_N, both in file_N.js, and both are then freed.
'use strict';
const vm = require('vm');
const { waitForStart, spin } = require('./workload');

waitForStart();
for (let number = 0; number < Number(process.argv[2]); number++) {
  vm.runInThisContext(`(function outer_${number}(spin) {
    function inner_${number}() { return spin(3e6) + new Array(2000).fill({}).length; }
    return inner_${number}();
  })`, { filename: `file_${number}.js` })(spin);
}
