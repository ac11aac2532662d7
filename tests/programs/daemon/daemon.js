const fs = require('fs');

function later(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (Math.imul(sum, 31) + i) | 0;
  return sum;
}

fs.mkdirSync('daemonize');
const result = String(later(1e8));
fs.writeFileSync('result', result);
console.log(result);
process.exitCode = 3;
