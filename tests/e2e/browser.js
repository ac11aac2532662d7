// Lets Python drive a browser through Puppeteer. Usage: node browser.js CHROMIUM|FIREFOX
// Each line of input is a call on the page, such as ["mouse.click", 10, 20], and gets one line back.
const readline = require('node:readline');
const puppeteer = require('puppeteer-core');

const TIMEOUT_MS = 60000;

// Puppeteer turns off updates and telemetry. These stop the rest, and no name is ever resolved.
const QUIET_CHROMIUM = [
  '--no-sandbox',
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND',
];
const QUIET_FIREFOX = {
  'network.dns.disabled': true,
  'network.proxy.type': 0,
  'network.trr.mode': 5,
  'network.captive-portal-service.enabled': false,
  'services.settings.server': 'data:,#remote-settings-dummy/v1',
  'browser.region.network.url': '',
  'browser.region.update.enabled': false,
  'browser.topsites.contile.enabled': false,
  'dom.push.connection.enabled': false,
  'extensions.blocklist.enabled': false,
  'extensions.systemAddon.update.enabled': false,
  'app.normandy.enabled': false,
  'dom.ipc.processPrelaunch.enabled': false,
};

function launch(executablePath) {
  const common = { executablePath, timeout: TIMEOUT_MS };
  if (!/firefox[^/]*$/.test(executablePath)) {
    return puppeteer.launch({ ...common, args: QUIET_CHROMIUM, pipe: true });
  }
  return puppeteer.launch({
    ...common,
    browser: 'firefox',
    extraPrefsFirefox: QUIET_FIREFOX,
    // Without the first, a release ignores the preference for its settings server.
    env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: '1', MOZ_CRASHREPORTER_DISABLE: '1' },
  });
}

// What the page itself lacks.
const CALLS = {
  textContent: (page, selector) => page.$eval(selector, (element) => element.textContent),
  async fill(page, selector, text) {
    await page.$eval(selector, (input) => input.select());
    await page.focus(selector);
    await page.keyboard.press('Backspace');
    await page.keyboard.type(text);
  },
  // As in "Shift+ArrowRight".
  async press(page, keys) {
    const [key, ...held] = keys.split(/\+(?=.)/).reverse();
    for (const modifier of held) await page.keyboard.down(modifier);
    await page.keyboard.press(key);
    for (const modifier of held) await page.keyboard.up(modifier);
  },
};

async function main() {
  const browser = await launch(process.argv[2]);
  const [page] = await browser.pages();
  await page.setViewport({ width: 1280, height: 800 });
  page.setDefaultTimeout(TIMEOUT_MS);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  page.on('dialog', (dialog) => {
    faults.push(`a dialog: ${dialog.message()}`);
    dialog.dismiss();
  });
  page.on('request', (request) => {
    const isOwn = request.isNavigationRequest() && /^(file|about):/.test(request.url());
    const isIcon = request.url().startsWith('data:image/svg');
    if (!isOwn && !isIcon) faults.push(`a request: ${request.url()}`);
  });

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [path, ...values] = JSON.parse(line);
    const [method, part] = path.split('.').reverse();
    let result = null;
    try {
      result = await (CALLS[path]?.(page, ...values) ??
        (part ? page[part] : page)[method](...values));
    } catch (error) {
      faults.push(error.message);
    }
    const isData = method === 'evaluate' || typeof result === 'string';
    console.log(JSON.stringify({ result: isData ? result : null, faults: faults.splice(0) }));
  }
  await browser.close();
}

main();
