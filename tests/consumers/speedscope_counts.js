// Prints, for each profile in a file, what speedscope's own importer makes of it.
// Usage: node speedscope_counts.js NODE_MODULES FILE
// The package holds only the built page, so its script runs here against a stand-in for the
// browser, and hands over its importer at the point where it would start to draw.
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const [modules, file] = process.argv.slice(2);
const release = path.join(modules, 'speedscope', 'dist', 'release');
const bundle = fs.readdirSync(release).find((name) => /^speedscope-.*\.js$/.test(name));
const script = fs.readFileSync(path.join(release, bundle), 'utf8');
const importer = /loadFileFromBase64:\(\w+,\w+\)=>\{this\.loadProfile\(\(\)=>([\w$]+)\(/.exec(script)[1];
const start = script.lastIndexOf('console.log(`speedscope v');

const anything = new Proxy(function () {}, {
  get: (_, key) => (key === Symbol.toPrimitive ? () => '' : anything),
  apply: () => anything,
});
const page = {
  console: { ...console, log: console.error },
  document: anything,
  navigator: anything,
  localStorage: {},
  location: { hash: '', protocol: 'file:', href: 'file:///' },
  matchMedia: anything,
  addEventListener: anything,
  devicePixelRatio: 1,
  atob,
  setTimeout,
  TextDecoder,
  TextEncoder,
  URL,
};
page.window = page.self = page;
vm.runInNewContext(`${script.slice(0, start)}window.importFile=${importer}})();`, page);

page.importFile(path.basename(file), fs.readFileSync(file).toString('base64')).then((group) => {
  const profiles = group.profiles.map((profile) => {
    const frames = [];
    profile.forEachFrame((frame) => {
      frames.push({
        key: frame.key,
        name: frame.name,
        file: frame.file,
        line: frame.line,
        self: frame.getSelfWeight(),
        total: frame.getTotalWeight(),
      });
    });
    return { name: profile.getName(), frames };
  });
  console.log(JSON.stringify(profiles));
});
