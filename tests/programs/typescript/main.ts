import { arrow, callsBack, declared, generic, Machine, Options, singleParameter } from "./work";

function driver(options: Options): number {
  let sum = 0;
  for (let round = 0; round < 60; round++) {
    sum += declared(options) + arrow(options) + singleParameter(options) + generic(options);
    sum += new Machine(options).method(options);
    sum += callsBack(options, (rounds) => {
      let x = 6;
      for (let i = 0; i < rounds; i++) x = (Math.imul(x, 59) + i) ^ (x >> 4);
      return x;
    });
  }
  return sum;
}

console.log(driver({ rounds: 200000 }));
