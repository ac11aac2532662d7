// Small enough to be inlined.
export function scramble(x, settings) {
  for (let i = 0; i < 50; i++) x = (Math.imul(x, settings.factor) + i) ^ (x >> 7);
  return x;
}
