// Lines that fail in several ways, in rounds. With "forever", new copies of them go on doing so.
function score(items) {
  let sum = 0;
  for (let i = 0; i < items.length; i++) sum += items[i].x * items[i].weight;
  return sum;
}
function increment(n) {
  return n + 1;
}
function callIncrement(n) {
  return increment(n) * 2;
}
let limit = 1;
function withLimit(change) {
  const before = limit;
  change();
  return before + limit;
}
function warm(call, milliseconds) {
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < milliseconds * 1000;) {
    for (let i = 0; i < 500; i++) call();
  }
}
function itemsOfRound(round) {
  return Array.from({length: 500}, (_, x) => ({[`shape${round}`]: 0, x, weight: 2}));
}
function run(score) {
  for (let round = 0; round < 4; round++) {
    const items = itemsOfRound(round);
    warm(() => score(items), 120);
  }
}
run(score);
warm(() => callIncrement(1), 40);
callIncrement('text');
warm(() => withLimit(() => {}), 40);
withLimit(() => limit++);
for (let copy = 0; process.argv[2] === 'forever'; copy++) run((0, eval)(`(${score})//${copy}`));
setTimeout(() => {}, 200);
