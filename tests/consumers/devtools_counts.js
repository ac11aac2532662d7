// Prints what the DevTools inside Chromium make of a .cpuprofile: its hits, and for each function
// its own milliseconds in the flame chart.
// Usage: node devtools_counts.js CHROMIUM FILE, with puppeteer-core on NODE_PATH
const fs = require('fs');
const puppeteer = require('puppeteer-core');

const MODEL = 'devtools://devtools/bundled/models/cpu_profile/cpu_profile.js';

async function count([url, text]) {
  const { CPUProfileDataModel } = await import(url);
  const model = new CPUProfileDataModel.CPUProfileDataModel(JSON.parse(text));
  const functions = {};
  model.forEachFrame(
    () => {},
    (depth, node, index, time, duration, self) => {
      functions[node.functionName] ??= { ms: 0, url: node.url, line: node.lineNumber };
      functions[node.functionName].ms += self;
    },
  );
  return { hits: model.totalHitCount, functions };
}

async function main() {
  const [executablePath, file] = process.argv.slice(2);
  const args = ['--no-sandbox', '--disable-gpu', '--host-resolver-rules=MAP * ~NOTFOUND'];
  const browser = await puppeteer.launch({ executablePath, args, pipe: true });
  try {
    const page = await browser.newPage();
    await page.goto(MODEL);
    console.log(JSON.stringify(await page.evaluate(count, [MODEL, fs.readFileSync(file, 'utf8')])));
  } finally {
    await browser.close();
  }
}

main();
