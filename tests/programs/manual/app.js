// The app.js of the manual, with the functions that its commands name. Usage: app.js [SECONDS]
require('v8').setFlagsFromString('--no-turbo-inlining');
if (parseInt(process.versions.node) >= 22) require('v8').setFlagsFromString('--no-maglev-inlining');
const rule = require('./rules/rule.js');

function op_add(text) {
  for (let i = 0; i < 200; i++) text += i;
  return text.length;
}

function parseHeader(x) {
  for (let i = 0; i < 2000; i++) x = (x * 31 + i) & 0xffff;
  return x;
}

function parse(x) {
  return parseHeader(x) + op_add('');
}

const end = (process.argv[2] ?? 0.25) * 1e6;
const start = process.cpuUsage();
while (process.cpuUsage(start).user < end) [1, 2, 3, 4].map((x) => parse(x) + rule(x));
