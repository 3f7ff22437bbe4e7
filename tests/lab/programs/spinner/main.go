// Known work in Go: an inlined loop, a leaf with no frame, system calls, and work for the scheduler.
// With an argument it ends after that many rounds.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
)

var sink uint64

func mix(value uint64) uint64 {
	return value*6364136223846793005 ^ value>>7
}

func stir(value uint64) uint64 {
	return mix(value) + 1
}

//go:noinline
func spin(count int) {
	for i := 0; i < count; i++ {
		sink = stir(sink)
	}
}

//go:noinline
func descend(depth int) {
	if depth == 0 {
		spin(400000)
		return
	}
	descend(depth - 1)
	sink++
}

//go:noinline
func askKernel() {
	for i := 0; i < 12000; i++ {
		sink += uint64(syscall.Getppid())
	}
}

//go:noinline
func yield() {
	for i := 0; i < 5000; i++ {
		runtime.Gosched()
	}
}

func work(rounds int, done chan<- bool) {
	for i := 0; i != rounds; i++ {
		descend(2)
		askKernel()
		yield()
	}
	done <- true
}

func main() {
	rounds := -1
	if len(os.Args) > 1 {
		rounds, _ = strconv.Atoi(os.Args[1])
	}
	done := make(chan bool)
	go work(rounds, done)
	<-done
}
