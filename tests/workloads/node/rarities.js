// rarities.js MS: works for that long under each of the less usual kinds of frame.
'use strict';
const { Worker, isMainThread, workerData } = require('worker_threads');
const vm = require('vm');
const zlib = require('zlib');
const { waitForStart, cpuMs, spinFor } = require('./workload');

const MS = isMainThread ? Number(process.argv[2]) : workerData;
// (func (export "spin") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) 1)))))
const WASM = '0061736d0100000001050160017f0003020100070801047370696e00000a10010e000340200041016b' +
  '22000d000b0b';

function repeat(work) {
  for (const finish = cpuMs() + MS; cpuMs() < finish;) work();
}

function 合計() { spinFor(MS); }
function descend(depth) { return depth ? descend(depth - 1) + 1 : spinFor(MS); }
function match() { /(a|b)*[cd]$/.test('ab'.repeat(300)); }
function compress() { zlib.deflateSync(Buffer.from(process.versions.v8.repeat(50000))); }
function inWorker() { spinFor(MS); }
function Till() {}
Till.prototype.inferred = function () { spinFor(MS); };

if (isMainThread) {
  const { spin } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(WASM, 'hex'))).exports;
  const text = `${'-'.repeat(20)}(function fromSlice(work) { work(); })${'-'.repeat(20)}`;

  waitForStart();
  合計();
  descend(500);
  new Till().inferred();
  [1].forEach(() => spinFor(MS)); // the arrow
  repeat(match);
  repeat(compress);
  repeat(function callWasm() { spin(1e6); });
  vm.runInThisContext(text.slice(20, -20), { filename: '../a/sliced-name-é.js'.slice(5) })(合計);
  new Worker(__filename, { workerData: 4 * MS });
} else {
  inWorker();
}
