// Usage: node lines.js CPU_SECONDS. In both functions, the first line with work has three quarters.
function spin(x) {
  for (let i = 0; i < 3000; i++) x = (Math.imul(x, 31) + i) ^ (x >> 7);
  for (let i = 0; i < 1000; i++) x = (Math.imul(x, 31) + i) ^ (x >> 7);
  return x;
}

function twice(x) {
  for (let i = 0; i < 3; i++) x = spin(x);
  x = spin(x);
  return x;
}

const end = process.cpuUsage().user + process.argv[2] * 1e6;
for (let x = 0; process.cpuUsage().user < end; ) for (let i = 0; i < 50; i++) x = twice(x);
