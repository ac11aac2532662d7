// Every way to declare a function, each with a loop that makes it hot.
export interface Options {
  rounds: number;
}

export function declared(options: Options): number {
  let x = 1;
  for (let i = 0; i < options.rounds; i++) x = (Math.imul(x, 31) + i) ^ (x >> 7);
  return x;
}

export const arrow = (options: Options): number => {
  let x = "é😀".length;
  for (let i = 0; i < options.rounds; i++) x = (Math.imul(x, 37) + i) ^ (x >> 5);
  return x;
};

export const singleParameter: (options: Options) => number = options => {
  let x = 3;
  for (let i = 0; i < options.rounds; i++) x = (Math.imul(x, 41) + i) ^ (x >> 3);
  return x;
};

export function generic<T extends Options>(options: T): number {
  let x = 4;
  for (let i = 0; i < options.rounds; i++) x = (Math.imul(x, 43) + i) ^ (x >> 9);
  return x;
}

export class Machine {
  state = 5;

  constructor(options: Options) {
    for (let i = 0; i < options.rounds; i++) this.state = Math.imul(this.state, 47) + i;
  }

  method(options: Options): number {
    let x = this.state;
    for (let i = 0; i < options.rounds; i++) x = (Math.imul(x, 53) + i) ^ (x >> 2);
    return x;
  }
}

export function callsBack(options: Options, callback: (rounds: number) => number): number {
  return callback(options.rounds) + 1;
}
