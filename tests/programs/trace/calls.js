// Once it is optimised, traced calls first once and second twice.
require('v8').setFlagsFromString('--no-turbo-inlining');
if (parseInt(process.versions.node) >= 22) require('v8').setFlagsFromString('--no-maglev-inlining');

function first(x) {
  return (x * 3) & 0xffff;
}

function second(x) {
  return (x + 7) & 0xffff;
}

function traced(x) {
  return second(second(first(x))) ^ 1;
}

let x = 1;
for (let i = 0; i < 2000000; i++) x = traced(x);
console.log('done');
