// Each function says what it should be called.
function spin(expected) {
  for (const end = process.cpuUsage().user + 15000; process.cpuUsage().user < end; );
  console.log(`${expected}\t${/(\d+):\d+\)?$/.exec(new Error().stack.split('\n')[2])[1]}`);
}
const key = Symbol(), list = [0];
const __name = (target, value) => Object.defineProperty(target, 'name', { value });

class Bag {
  *[Symbol.iterator]() { yield spin('[Symbol.iterator]'); }
}
const table = {
  [key]: () => spin('[key]'),
  ['a' + 1]: async function () { spin("['a' + 1]"); },
  chosen: [!key ? list[0] : () => spin('table.chosen')],
};
const scrub = __name(async s=>spin(s),"scrub");
const walk = /* @__PURE__ */ __name(function* () { yield spin('walk'); }, "walk");

[...new Bag(), ...walk(), table[key](), table.a1(), table.chosen[0](), scrub('scrub')];
list.forEach( // list[0]
  () => spin('(anonymous)'));
setTimeout(() => new Function('spin', 'function made() {\nspin("made") }; made()')(spin));
setTimeout(() => {}, 100);
