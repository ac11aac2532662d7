// Keeps V8's interpreter busy. Usage: node bytecodes.js loop|getter SECONDS
function loop(text) {
  let sum = 0, length = 0;
  for (let i = 0; i < 20000; i++) {
    sum = (sum + i + 1) ^ i; // Add, AddSmi, BitwiseXor
    length = (text + text).length; // Add, which calls a builtin
  }
  return sum + length;
}

// The getter is soon compiled, and its caller runs too seldom for that.
const holder = {
  get slow() {
    let x = 1;
    for (let i = 0; i < 5000000; i++) x = (Math.imul(x, 31) + i) ^ (x >> 7);
    return x;
  },
};

function getter() {
  return holder.slow;
}

const work = { loop, getter }[process.argv[2]];
for (const start = process.cpuUsage(); process.cpuUsage(start).user < process.argv[3] * 1e6; ) {
  work('some text');
}
