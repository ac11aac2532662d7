// Usage: node inlined_app.mjs CPU_SECONDS. `driver` is thrown away while `linger` still runs.
import { scramble } from './inlined_lib.mjs';

function driver(x, after) {
  for (let i = 0; i < 100; i++) x = scramble(x, settings);
  return after(x) + 1;
}

function runFor(seconds, work) {
  const end = process.cpuUsage().user + seconds * 1e6;
  while (process.cpuUsage().user < end) for (let i = 0; i < 200; i++) work(i);
}

function linger(x) {
  Object.setPrototypeOf(settings, { factor: 1 });
  delete settings.factor;
  runFor(process.argv[2] / 4, (i) => i + x);
  return 0;
}

const settings = { factor: 31 };
const afters = [(x) => x, (x) => x + 1, (x) => x + 2];
runFor(process.argv[2], (i) => driver(i, afters[i % 3]));
driver(1, linger);
