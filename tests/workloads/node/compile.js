// compile.js MS: the TypeScript compiler checks its own library, again and again.
'use strict';
const ts = require('/usr/share/nodejs/typescript');
const { waitForStart, cpuMs } = require('./workload');

function compile() {
  ts.getPreEmitDiagnostics(ts.createProgram([ts.getDefaultLibFilePath({})], { types: [] }));
}

function compileFor(ms) {
  for (const finish = cpuMs() + ms; cpuMs() < finish;) compile();
}

waitForStart();
compileFor(Number(process.argv[2]));
