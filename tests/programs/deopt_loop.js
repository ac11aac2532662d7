// `flapping` is optimised and thrown back twelve times, `steady` is optimised once, and `stuck`
// never is. Usage: node --allow-natives-syntax deopt_loop.js
// V8 is told when to compile, so that this holds on a machine of any speed.
const ROUNDS = 12;
const optimize = new Function('f', '%PrepareFunctionForOptimization(f); f(1); f(1); %OptimizeFunctionOnNextCall(f); f(1)');
const deoptimize = new Function('f', '%DeoptimizeFunction(f)');
const neverOptimize = new Function('f', '%NeverOptimizeFunction(f)');

function flapping(n) {
  let x = 1;
  for (let i = 0; i < n; i++) x = (x * 31 + i) & 0xffff;
  return x;
}

function steady(n) {
  let x = 1;
  for (let i = 0; i < n; i++) x = (x * 37 + i) & 0xffff;
  return x;
}

function stuck(n) {
  let x = 1;
  for (let i = 0; i < n; i++) x = (x * 41 + i) & 0xffff;
  return x;
}

function main() {
  neverOptimize(stuck);
  steady(100);
  optimize(steady);
  for (let round = 0; round < ROUNDS; round++) {
    flapping(100);
    optimize(flapping);
    deoptimize(flapping);
    flapping(500000);
    steady(5000000);
    stuck(200000);
  }
}

// Else `flapping` would escape from its slow tier in the middle of its loop.
require('v8').setFlagsFromString('--no-use-osr');
neverOptimize(main);
main();
