// An event loop that does what the argument says.
const sleep = ms => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
function spin(ms) {
  for (const start = Date.now(); Date.now() - start < ms;);
}
function starting() { spin(250); }
function computing() { spin(400); }
function blocking() { sleep(400); }
function brief() { spin(2); }

function serve(...jobs) {
  const ticks = setInterval(brief, 5);
  const next = () => setTimeout(() => jobs.length ? (jobs.shift()(), next()) : clearInterval(ticks), 150);
  next();
}
const ways = {
  script() { process.on('exit', computing); },
  module() { import('node:fs').then(fs => fs.promises.stat('.')).then(computing); },
  loader() {
    require('node:module').register(`data:text/javascript,
      export const load = (url, context, next) =>
        new Promise(done => setTimeout(done, 250)).then(() => next(url, context))`);
    import('data:text/javascript,').then(computing);
  },
  busy(left = 250) { if (left) setImmediate(() => { brief(); ways.busy(left - 1); }); },
  stalls() { serve(computing, blocking); },
  stuck() { serve(brief, brief, () => { console.log('stuck'); for (;;) computing(); }); },
};
if (process.argv[2] !== 'stuck') starting();
ways[process.argv[2]]();
