// Lets Python drive Chromium through Playwright. Usage: node browser.js CHROMIUM
// Each line of input is a call on the page, such as ["mouse.click", 10, 20], and gets one line back.
const readline = require('node:readline');
const { chromium } = require('playwright-core');

const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-sync',
];

async function main() {
  const browser = await chromium.launch({ executablePath: process.argv[2], args: QUIET });
  const page = await browser.newPage({ viewport: { width: 1360, height: 800 } });
  page.setDefaultTimeout(60000);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  page.on('dialog', (dialog) => {
    faults.push(`a dialog: ${dialog.message()}`);
    dialog.dismiss();
  });
  page.on('request', (request) => {
    const isOwn = request.isNavigationRequest() && request.url().startsWith('file:');
    if (!isOwn) faults.push(`a request: ${request.url()}`);
  });

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [path, ...values] = JSON.parse(line);
    const [method, part] = path.split('.').reverse();
    let result = null;
    try {
      result = await (part ? page[part] : page)[method](...values);
    } catch (error) {
      faults.push(error.message);
    }
    const isData = method === 'evaluate' || typeof result === 'string';
    console.log(JSON.stringify({ result: isData ? result : null, faults: faults.splice(0) }));
  }
  await browser.close();
}

main();
