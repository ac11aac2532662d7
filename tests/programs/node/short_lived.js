// Usage: node --expose-gc short_lived.js CPU_SECONDS. Runs functions once, each from a file of its
// own, while a worker is blocked in `sleeper`. Every other one is freed.
const vm = require('vm');
const { Worker, isMainThread, parentPort } = require('worker_threads');

function sleeper() {
  parentPort.postMessage('asleep');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

const kept = [];
const cpuSeconds = () => process.cpuUsage().user / 1e6;

function churn() {
  for (let i = 0, end = cpuSeconds() + +process.argv[2]; cpuSeconds() < end; i++) {
    const source = `(function job_${i}(n) { let s = 0; while (n--) s = (s * 31) | n; })`;
    const job = vm.runInThisContext(source, { filename: `job_${i}.js` });
    job(1e5);
    if (i % 2) kept.push(job);
    if (i % 300 === 0) global.gc();
  }
  setTimeout(process.exit, 400);
}

if (isMainThread) new Worker(__filename).on('message', churn);
else sleeper();
