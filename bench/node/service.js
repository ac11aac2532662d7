// Takes orders and answers with their sums by customer. It prints its port, and ends with its
// standard input.
const app = require('fastify')();

/** @typedef {{customer: string, name: string, price: number, count: number}} Order */
const text = { type: 'string' };
const number = { type: 'number', minimum: 0 };

/** @param {Record<string, object>} properties */
const listOf = (properties) => ({
  type: 'array',
  items: { type: 'object', required: Object.keys(properties), properties },
});

/** @param {Order[]} orders */
function summarize(orders) {
  /** @type {Map<string, Order[]>} */
  const groups = new Map();
  for (const order of orders) {
    const key = order.customer.trim().toLowerCase();
    groups.set(key, [...(groups.get(key) ?? []), order]);
  }
  return [...groups]
    .map(([customer, own]) => ({
      customer,
      total: own.reduce((sum, order) => sum + order.price * order.count, 0),
      names: own.map((order) => order.name.replace(/\s+/g, '-')).sort(),
    }))
    .sort((a, b) => b.total - a.total);
}

const schema = {
  body: listOf({ customer: text, name: text, price: number, count: number }),
  response: {
    200: listOf({ customer: text, total: number, names: { type: 'array', items: text } }),
  },
};
app.post('/', { schema }, async (request) => summarize(request.body));
app.listen({ host: '127.0.0.1', port: 0 }).then(() => console.log(app.server.address().port));
process.stdin.on('end', () => app.close()).resume();
