function total(many, one) {
  let sum = 0;
  for (let i = 0; i < many.length; i++) {
    sum += many[i].size;
    sum += one[i].size;
  }
  return sum;
}
const many = Array.from({length: 1000}, (_, i) => ({[`shape${i % 20}`]: 0, size: 1}));
const one = many.map(() => ({size: 1}));
while (process.cpuUsage().user < 600000) for (let i = 0; i < 50; i++) total(many, one);
