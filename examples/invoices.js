// Adds up the length of invoices. It is slow because toLocaleString builds a formatter each time.
function formatPrice(/** @type {number} */ cents) {
  return (cents / 100).toLocaleString('en-US', { style: 'currency', currency: 'USD' });
}

function renderInvoice(/** @type {number} */ id) {
  const prices = Array.from({ length: 20 }, (_, item) => (id * 7919 + item * 104729) % 50000);
  return prices.sort((a, b) => a - b).map(formatPrice).join('\n');
}

let length = 0;
for (let id = 0; id < 800; id++) length += renderInvoice(id).length;
console.log(length);
