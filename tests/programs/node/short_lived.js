// Usage: node --expose-gc short_lived.js COUNT. Runs so many functions once, each from a file of its
// own, while a worker is blocked in `sleeper`.
const vm = require('vm');
const { Worker, isMainThread, parentPort } = require('worker_threads');

function sleeper() {
  parentPort.postMessage('asleep');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function churn() {
  for (let i = 0; i < process.argv[2]; i++) {
    const source = `(function job_${i}(n) { let s = 0; while (n--) s = (s * 31) | n; })`;
    vm.runInThisContext(source, { filename: `job_${i}.js` })(1e4);
    if (i % 200 === 0) global.gc();
  }
  process.exit();
}

if (isMainThread) new Worker(__filename).on('message', churn);
else sleeper();
