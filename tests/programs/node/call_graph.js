// Usage: node --expose-gc call_graph.js CPU_SECONDS. Only run_7 calls run_7_a, and so on; each is a
// new closure at each call, and all are thrown away after a moment. Prints how many sets there were.
const vm = require('vm');

const source = (name) => `(function ${name}(rounds) {
  const make = (depth) => function ${name}_a(x) {
    const first = function ${name}_a_first(y) {
      return [y, depth, { y }].length;
    };
    const second = function ${name}_a_second(y) {
      let sum = 0;
      for (let i = 0; i < 20; i++) sum += [i, y].length;
      return sum;
    };
    return first(x) + [x, x].map(second).length;
  };
  let total = 0;
  for (let i = 0; i < rounds; i++) total += make(i)(i);
  return total;
})`;

let sets = 0;
for (const end = process.argv[2] * 1e6; process.cpuUsage().user < end; sets++) {
  const run = vm.runInThisContext(source(`run_${sets}`), { filename: `set_${sets}.js` });
  run(sets % 16 ? 500 : 40000);
  if (sets % 8 === 0) global.gc();
}
console.log(sets);
