// Hangs in the function that its argument names.
function spin() {
  for (;;); // spin
}

function nap() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); // sleep
}

require('node:fs').writeSync(1, 'ready\n');
({ spin, nap })[process.argv[2]]();
