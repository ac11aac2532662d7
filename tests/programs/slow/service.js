// A service whose requests come from a timer. It has four faults, and ends after some requests.
const sessions = [];

function score(items) {
  let sum = 0;
  for (let i = 0; i < items.length; i++) sum += items[i].price * items[i].count;
  return sum;
}

function remember(request) {
  sessions.push(Array.from({length: 2000}, (_, i) => ({request, i})));
}

function exportAll() {
  for (const start = Date.now(); Date.now() - start < 250;) JSON.stringify(sessions[0]);
}

function handle(request) {
  const items = Array.from({length: 200}, (_, price) => ({[`v${request >> 4}`]: 0, price, count: 2}));
  for (let i = 0; i < 1000; i++) score(items);
  remember(request);
  if (request === 60) exportAll();
}

let requests = 0;
const timer = setInterval(() => ++requests > 150 ? clearInterval(timer) : handle(requests), 5);
