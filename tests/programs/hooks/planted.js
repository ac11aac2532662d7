// Allocations whose truth is known. It prints the bytes allocated.
const ROUNDS = 400000;
const kept = (globalThis.kept = []); // so that it outlives this script
let last;

class Leaked {
  constructor(round) {
    this.round = round;
  }
}

// An array takes 48 bytes, and 8 for each item.
function large() {
  last = new Array(294);
}

function small() {
  last = new Array(94);
}

function leak(round) {
  for (let i = 0; i < 3; i++) kept.push(new Leaked(round));
}

for (let round = 0; round < ROUNDS; round++) {
  large();
  small();
  leak(round);
}
console.log(ROUNDS * (2400 + 800 + 3 * 32) + (last ? 0 : 1));
