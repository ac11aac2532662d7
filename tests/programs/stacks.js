// Spends 400 ms of CPU time where stacks are hard to walk. Usage: node stacks.js SCENE [DEPTH]
require('v8').setFlagsFromString('--no-turbo-inlining');

function spin(x) {
  for (let i = 0; i < 2000; i++) x = (Math.imul(x, 31) + i) ^ (x >> 7);
  return x;
}

function compare(a, b) {
  return (spin(a) & 0) + a - b;
}

function toJSON() {
  return spin(1);
}

function recurse(left) {
  if (left > 1) return recurse(left - 1) + 1;
  let x = 0;
  for (let i = 0; i < 100; i++) x = spin(x);
  return x;
}

function add(a, b) {
  return a + b;
}

const scenes = {
  sort: () => [5, 3, 9, 1, 7, 2, 8].sort(compare),
  stringify: () => JSON.stringify([{ a: { toJSON } }]),
  recursion: () => recurse(Number(process.argv[3])),
  calls() {
    for (let i = 0, x = 0; i < 10000; i++) x = add(x, i);
  },
};

function driver(scene) {
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < 400000; ) {
    for (const end = Date.now() + 20; Date.now() < end; ) scene();
  }
}

driver(scenes[process.argv[2]]);
