// Shifts arrays of all ages, here and in a worker. It prints how many samples a heap profiler of its
// own has taken.
const { Session } = require('inspector');
const { Worker, isMainThread } = require('worker_threads');

function queue() {
  for (let round = 0; round < 40; round++) {
    // A much longer one would grow into a large object, whose start V8 never moves.
    const items = Array.from({ length: 8000 }, (_, i) => i);
    if (round % 10 === 0) globalThis.gc();
    for (let i = 0; i < 50000; i++) {
      items.shift();
      items.push({ i });
    }
  }
}

// So large that each is sure to be sampled.
function keepBuffers() {
  globalThis.kept = Array.from({ length: 2 }, () => Buffer.alloc(20 << 20));
}

if (isMainThread) {
  keepBuffers();
  new Worker(__filename);
  const session = new Session();
  session.connect();
  session.post('HeapProfiler.startSampling', { samplingInterval: 1024 });
  globalThis.sampled = Array.from({ length: 10000 }, (_, i) => ({ i }));
  session.post('HeapProfiler.stopSampling', (_, { profile }) => {
    console.log(`${profile.samples.length}`);
  });
}
queue();
