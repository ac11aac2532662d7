// Usage: labels.js REQUESTS LABELS. The time of label() is all in the runtime's native code.
function label(/** @type {number} */ n) {
  return new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' }).format(n);
}

function score(/** @type {number} */ x) {
  for (let i = 0; i < 600000; i++) x = (Math.imul(x, 31) + i) ^ (x >> 7);
  return x;
}

const [requests, labels] = process.argv.slice(2).map(Number);
let x = 1;
for (let request = 0; request < requests; request++) {
  x = score(x);
  for (let i = 0; i < labels; i++) label(i);
}
