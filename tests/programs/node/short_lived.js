// Usage: node --expose-gc short_lived.js CPU_SECONDS. Runs functions once, each from a file of its
// own, while a worker is blocked in `sleeper`.
const vm = require('vm');
const { Worker, isMainThread, parentPort } = require('worker_threads');

function sleeper() {
  parentPort.postMessage('asleep');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

const cpuSeconds = () => process.cpuUsage().user / 1e6;

function churn() {
  for (let i = 0, end = cpuSeconds() + +process.argv[2]; cpuSeconds() < end; i++) {
    const source = `(function job_${i}(n) { let s = 0; while (n--) s = (s * 31) | n; })`;
    vm.runInThisContext(source, { filename: `job_${i}.js` })(5e4);
    if (i % 300 === 0) global.gc();
  }
  process.exit();
}

if (isMainThread) new Worker(__filename).on('message', churn);
else sleeper();
