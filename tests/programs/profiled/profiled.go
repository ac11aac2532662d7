// Writes cpu.pprof and heap.pprof of itself.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept [][]byte

func step(x int) int { return x*31 ^ x>>3 }

//go:noinline
func compute(duration time.Duration) (x int) {
	for end := time.Now().Add(duration); time.Now().Before(end); {
		for i := 0; i < 100000; i++ {
			x = step(x + i)
		}
		kept = append(kept, make([]byte, 20000))
	}
	return x
}

func main() {
	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	pprof.Do(context.Background(), pprof.Labels("thread", "worker"), func(context.Context) {
		compute(time.Second)
	})
	pprof.StopCPUProfile()
	heap, _ := os.Create("heap.pprof")
	runtime.GC()
	pprof.WriteHeapProfile(heap)
}
